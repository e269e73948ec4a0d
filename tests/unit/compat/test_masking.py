"""Airflow's secrets masker is where `compat` expects it."""

from nightrig.compat import masking


def test_a_masked_value_is_left_out_of_airflows_own_lines():
    from airflow.sdk.log import mask_logs  # Importing Airflow reads its settings, which a fixture must set first.

    masking.mask(["Masked-by-a-test"])
    assert mask_logs(None, "info", {"event": "got Masked-by-a-test"}) == {"event": "got ***"}
