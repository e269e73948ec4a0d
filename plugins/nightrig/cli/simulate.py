"""`nightrig simulate`: one run, with the flags and files of the FGD paper's `generate_config_and_run.py`."""

import argparse
import json
import logging
import subprocess
import sys
from pathlib import Path

from nightrig import simulator
from nightrig.errors import SetupError
from nightrig.simulator import files, inputs
from nightrig.simulator.experiment import Experiment, configs, flags

_EXAMPLE = "example: nightrig simulate -f trace/ -FGD 1000 -tune 1.3 -tuneseed 42 --shuffle-pod true -d out -e -b"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (-f PATH | --configs CLUSTER SCHEDULER) [-e -b | --json] [FLAG]..."
    parser.epilog = _EXAMPLE
    add = parser.add_argument_group("input and output").add_argument
    add("-f", "--custom-config", metavar="PATH", help="a folder with nodes.csv and pods.csv or with Kubernetes YAML")
    add("--configs", nargs=2, type=Path, metavar=("CLUSTER", "SCHEDULER"), help="run these two config files")
    add("-d", "--experiment-dir", type=Path, default=Path(), metavar="DIR", help="where configs and log go (./)")
    add("-e", "--execute", action="store_true", help="run, in the background; without it only configs are written")
    add("-b", "--block", action="store_true", help="with -e, wait for the run and print a summary")
    add("--json", action="store_true", help="run and print only the result; write no configs and no log")
    add("-y", "--export-pod-snapshot-yaml-file-prefix", metavar="DIR", help="write snapshots that -f can read")
    add("-z", "--export-node-snapshot-csv-file-prefix", metavar="DIR", help="write snapshots as CSV tables")
    add("-n", "--new-workload-config", metavar="PATH", help="afterwards, take the typical pods from these pods")
    add("-a", "--applist-path", metavar="PATH", help="manifests to schedule last")
    add("--applist-name", default="pai_gpu", metavar="NAME", help="their app's name")
    add("--cluster-name", default="simon-openb-config", metavar="NAME", help="only goes into the cluster config")
    add("--new-node", default="example/newnode/gpushare", metavar="PATH", help="only goes into the cluster config")
    flags.add_policy_flags(parser)
    flags.add_run_flags(parser)


def execute(args: argparse.Namespace) -> int:
    logging.basicConfig(format="warning: %(message)s")
    experiment = _from_configs(args) if args.configs else _from_flags(args)
    if args.json:
        _run(experiment, None)
        return 0
    pair = args.configs or _write_configs(experiment, args.experiment_dir)
    log = args.experiment_dir / f"log-{pair[0].name}-{pair[1].name}.log"
    if args.configs or (args.execute and args.block):
        _run(experiment, log)
    elif args.execute:
        _start_in_background(experiment, pair, log)
    else:
        print("Nothing was run. Add -e -b to run it.")
    return 0


def _from_configs(args: argparse.Namespace) -> Experiment:
    parser = argparse.ArgumentParser()
    configure(parser)
    for name, default in vars(parser.parse_args([])).items():
        if getattr(args, name) != default and name not in ("configs", "experiment_dir", "execute", "block", "json"):
            raise SetupError(f"--configs takes all settings from its files; set {name.replace('_', '-')} there")
    return configs.read(*args.configs)


def _from_flags(args: argparse.Namespace) -> Experiment:
    if not args.custom_config:
        raise SetupError("no input; give -f with a folder of nodes and pods (`nightrig traces synthesize` makes one)")
    settings = flags.to_settings(args)
    inputs.check_exists(Path(args.custom_config))
    return Experiment(
        settings=settings,
        cluster=args.custom_config,
        new_workload=args.new_workload_config,
        apps=((args.applist_name, args.applist_path),) if args.applist_path else (),
        pod_snapshots=args.export_pod_snapshot_yaml_file_prefix,
        node_snapshots=args.export_node_snapshot_csv_file_prefix,
        name=args.cluster_name,
        new_node=args.new_node,
    )


def _write_configs(experiment: Experiment, folder: Path) -> list[Path]:
    pair = dict([configs.cluster_config(experiment), configs.scheduler_config(experiment.settings)])
    files.write(str(folder), {name: content.encode() for name, content in pair.items()})
    written = [folder / name for name in pair]
    print(f"Cluster config:   {written[0]}\nScheduler config: {written[1]}")
    return written


def _start_in_background(experiment: Experiment, pair: list[Path], log: Path) -> None:
    experiment.read()  # Report bad input now, since nobody sees the background process's errors.
    program = "import sys; from nightrig.cli import main; sys.exit(main())"
    command = [sys.executable, "-P", "-c", program, "simulate", f"--experiment-dir={log.parent}", "--configs"]
    with log.with_suffix(".out").open("wb") as output:
        process = subprocess.Popen(
            [*command, *(path.resolve() for path in pair)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    print(f"Running as process {process.pid}. The log appears when it is done: {log}")


def _run(experiment: Experiment, log_file: Path | None) -> None:
    from nightrig.simulator.experiment import output, snapshots  # Help and config files need no Numba.

    nodes, pods, new_workload, apps = experiment.read()
    result = simulator.simulate(nodes, pods, experiment.settings, new_workload=new_workload, apps=apps)
    snapshots.write(result, experiment.pod_snapshots, experiment.node_snapshots)
    if log_file is None:
        print(json.dumps(output.summary_json(result, experiment.settings), indent=1))
    else:
        files.write(str(log_file.parent), {log_file.name: output.log_text(result).encode()})
        print(f"Log:              {log_file}\n\n{output.summary_text(result)}")
