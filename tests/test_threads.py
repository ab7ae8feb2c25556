from threadpoolctl import threadpool_info, threadpool_limits

from verode.threads import limit_blas_threads


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_of_two_overlapping_callers_leaves():
    first, second = limit_blas_threads(), limit_blas_threads()
    with threadpool_limits(2, "blas"):
        initial_counts = get_blas_thread_counts()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        overlap_counts = get_blas_thread_counts()
        second.__exit__(None, None, None)
        assert overlap_counts == {1}
        assert get_blas_thread_counts() == initial_counts
        assert 2 in initial_counts
