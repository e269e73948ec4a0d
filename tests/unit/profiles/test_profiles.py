"""The profiles' file: what it gives, and how it refuses."""

import ssl

import pytest

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.profiles import reading
from tests.support import certificates

EXAMPLE = paths.dags().parent / "examples/profiles.yaml"
SOUND = "  sound:\n    connection: sound\n"


@pytest.fixture
def read(tmp_path):
    def profiles(content):
        (tmp_path / "p.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return {each.name: each for each in reading.read(tmp_path / "p.yaml")}

    return profiles


def test_the_example_gives_each_cluster_its_scenarios_and_a_janitor():
    staging, production = reading.read(EXAMPLE)
    assert (staging.problem, production.problem) == ("", "")
    assert production.dag_id("katib_e2e") == "katib_e2e__production"
    assert [production.runs(each) for each in ("katib_e2e", "mcad_mnist", "janitor")] == [True, False, True]
    assert staging.runs("mcad_mnist")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
    ],
    ids=["BOM", "UTF-16", "CRLF"],
)
def test_it_reads_the_same_however_it_was_saved(read, saved):
    assert [each.settings for each in read(saved(EXAMPLE.read_text())).values()] == [
        each.settings for each in reading.read(EXAMPLE)
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("namspace: a", "a.namspace: there is no such key. Did you mean 'namespace'?"),
        ("nodeSelector: {a: b}", "Did you mean 'node_selector'?"),
        ("imagePullSecrets: [a]", "Did you mean 'pull_secrets'?"),
        ("package_index: {prxy: 'http://a'}", "a.package_index.prxy: there is no such key. Did you mean 'proxy'?"),
        ("tolerations: [{efect: NoSchedule}]", "a.tolerations[0].efect: there is no such key. Did you mean 'effect'?"),
        ("scenarios: [katib]", "Did you mean 'katib_e2e'?"),
        ("params: {katib_e2: {}}", "Did you mean 'katib_e2e'?"),
        ("schedule: at two", "not a schedule"),
        ("namespace: ML", "lower-case"),
        ("labels: {cost: 12}", "Put it in quotes"),
        ("labels: {nightrig.io/run: mine}", "nightrig's own"),
        ("registry_mirror: https://mirror.example.com", "without https://"),
        ("registry_mirror: {dockerhub: mirror.example.com}", "a registry's host name"),
        ("package_index: {ca: absent.pem}", "cannot read"),
        ("package_index: {ca: p.yaml}", "no valid certificate"),
        ("labels: {a: [", "p.yaml:"),
        ("\tkeep: never", "p.yaml:"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_spoils_no_other_cluster(read, line, said):
    profiles = read(f"clusters:\n  a:\n    connection: a\n    {line}\n{SOUND}")
    assert said in profiles["a"].problem
    assert said == "p.yaml:" or "p.yaml:4" in profiles["a"].problem
    assert (profiles["sound"].problem, profiles["sound"].settings.connection) == ("", "sound")


@pytest.mark.parametrize(
    "line",
    [
        "package_index: {url: 'https://me:hunter22@packages.example.com'}",
        "package_index: {proxy: 'http://me:hunter22@proxy.example.com'}",
        "env: {HTTPS_PROXY: 'http://me:hunter22@proxy.example.com'}",
        "package_index: {url: 'https://me:[hunter22]@packages.example.com'}",
        "env: {HTTPS_PROXY: 'http://me:a/hunter22@proxy.example.com'}",
        "env: {API_TOKEN: hunter22}",
        "password: hunter22",
    ],
)
def test_credentials_are_refused_and_not_repeated(read, line):
    profile = read(f"clusters:\n  a:\n    connection: a\n    {line}\n")["a"]
    assert profile.problem
    assert "hunter22" not in profile.model_dump_json()


def test_a_broken_profile_keeps_its_time_and_its_scenarios(read):
    broken = read("clusters:\n  a: {connection: a, schedule: '5 4 * * *', scenarios: mcad_mnist, kep: never}\n")["a"]
    assert (broken.settings.schedule, broken.settings.scenarios) == ("5 4 * * *", ["mcad_mnist"])


def test_broken_yaml_elsewhere_never_leaves_the_plain_dags_without_their_settings(read):
    profiles = read("clusters:\n  default: {namespace: ours}\n  a:\n    connection: [a\n")
    assert (profiles["default"].settings.namespace, profiles["default"].problem) == ("ours", "")
    assert read(f"clusters:\n  default\n    namespace: ours\n{SOUND}")["default"].problem


def test_a_switch_is_not_taken_for_a_credential(read):
    assert not read("clusters:\n  default: {env: {TOKENIZERS_PARALLELISM: 'false'}}")["default"].problem


def test_a_cluster_without_a_connection_is_not_taken_for_the_default_one(read):
    assert "has no connection" in read("clusters:\n  a: {namespace: b}\n")["a"].problem


def test_clusters_can_share_settings(read):
    profiles = read("x-site: &site {pull_secrets: key}\nclusters:\n  a: {<<: *site, connection: a, schedule: off}\n")
    assert (profiles["a"].settings.pull_secrets, profiles["a"].settings.schedule) == (["key"], "off")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no profiles in it"),
        ("cluster: {a: {}}", "Did you mean 'clusters'?"),
        ("format: 2\nclusters: {a: {}}", "only format 1"),
        ("clusters: {connection: a}", "is a setting, not a cluster"),
        ("clusters: {" + ", ".join(f"c{number}: {{}}" for number in range(51)) + "}", "over 50 clusters"),
    ],
)
def test_a_file_without_clear_clusters_is_refused_and_stops_the_plain_dags(read, tmp_path, text, said):
    with pytest.raises(SetupError) as error:
        read(text)
    assert said in str(error.value)
    assert [(each.name, each.problem) for each in reading.read_for_airflow(tmp_path / "p.yaml")] == [
        ("default", str(error.value))
    ]


def test_only_certificates_are_taken_from_a_file_that_also_has_the_key(read, tmp_path):
    certificate, key = certificates.self_signed("packages.example.com")
    (tmp_path / "both.pem").write_text(key + certificate)
    taken = read("clusters:\n  a: {connection: a, package_index: {ca: both.pem}}\n")["a"].settings.package_index.ca
    assert ssl.PEM_cert_to_DER_cert(taken) == ssl.PEM_cert_to_DER_cert(certificate)
    assert "PRIVATE" not in taken
