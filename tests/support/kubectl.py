"""The sandbox's kubectl as an oracle."""

import json
import subprocess


def run(sandbox, *words, stdin=None):
    return subprocess.run([*sandbox.kubectl_command(), *map(str, words)], input=stdin, capture_output=True, text=True)


def read(sandbox, path, flag="--filename"):
    """Return by name the objects that kubectl reads in a file or folder. It goes on after a file that it refuses."""
    output = run(sandbox, "patch", "--local", "--type=merge", "--patch={}", "--output=json", flag, path).stdout
    found, decoder = {}, json.JSONDecoder(parse_int=_integer)
    while output := output.lstrip():
        obj, end = decoder.raw_decode(output)
        found[obj["metadata"]["name"]], output = obj, output[end:]
    return found


def _integer(text):
    """As the API server reads it."""
    return int(text) if -(2**63) <= int(text) < 2**63 else float(text)
