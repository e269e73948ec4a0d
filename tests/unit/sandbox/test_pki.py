from cryptography import x509

from nightrig.sandbox.node import pki


def test_a_home_from_before_the_aggregation_layer_gains_its_certificate_and_keeps_the_others(tmp_path):
    pki.ensure(tmp_path)
    for file in tmp_path.glob("front-proxy*"):
        file.unlink()
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    pki.ensure(tmp_path)

    client, authority = (
        x509.load_pem_x509_certificate((tmp_path / f"front-proxy{end}.crt").read_bytes()) for end in ("", "-ca")
    )
    client.verify_directly_issued_by(authority)
    assert {file: file.read_bytes() for file in before} == before
