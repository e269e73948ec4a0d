"""The names of a sweep's files, and their folder in the storage. It imports nothing heavy, for the API server."""

from nightrig import storage

PAGE = "report.html"
PUBLISHED = ("analysis_allo_discrete.csv", "analysis_frag_discrete.csv", "analysis_frag_ratio_discrete.csv")
TIDY = "curves.parquet"
TABLES = (*PUBLISHED, TIDY)
FILES = (PAGE, *TABLES)
REPLAYS_CSV, REPLAYS_PARQUET = "replays.csv", "replays.parquet"
SERVED = (*FILES, REPLAYS_CSV, REPLAYS_PARQUET)


def root() -> str:
    return storage.url("simulator", "sweeps")


def folder(sweep_name: str) -> str:
    return f"{root()}/{sweep_name}"
