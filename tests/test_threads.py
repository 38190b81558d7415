import threading

import pytest

from edgel.threads import spread


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_results_keep_their_order_and_no_thread_is_left(threads):
    before = threading.active_count()
    assert spread(lambda item: item and 2 * item, [None, *range(50)], threads) == [None, *range(0, 100, 2)]
    assert threading.active_count() == before


def test_the_work_is_done_side_by_side():
    both = threading.Barrier(2, timeout=10)
    assert sorted(spread(lambda _: both.wait(), range(2), 2)) == [0, 1]


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        spread(lambda item: 1 / item, [3, 2, 0, 1], 2)
