"""A scenario with no cluster, for the lines that its tasks log."""

from nightrig import PrepareOperator, VerifyOperator, for_each, scenario


def is_small(size):
    """Require a size under two."""
    assert size < 2, f"{size} is too large."


@scenario(checks={"S": "The size is small"}, cluster=False)
def explained():
    @for_each(PrepareOperator(task_id="sizes", prepare=lambda: [1, 2]).output)
    def each(size):
        VerifyOperator(task_id="small", check="S", verify=is_small, args={"size": size})


explained()
