"""Start the child process of `nightrig run`."""

import gc

if __name__ == "__main__":
    # With Python's default of 700, collecting takes a large part of the time of Airflow's import and of each task.
    gc.set_threshold(50_000)

    from nightrig.runner import child

    child.main()
