# cython: profile=True, auto_pickle=False, freethreading_compatible=True
"""Every kind of function that fires monitoring events, and every way in which those fail to pair up."""

cimport cython
from posix.time cimport CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec

# Built with -DCYTHON_TRACE_NOGIL=reports_nogil, one module shows Cython's behaviour with that macro on and off.
cdef extern from *:
    "static int reports_nogil;"
    int reports_nogil


@cython.profile(False)
def report_nogil():
    global reports_nogil
    reports_nogil = 1


cdef inline int inlined(int x) noexcept:
    return x + 1


cdef int raises(int x) except -1:
    raise ValueError(x)


cdef int without_gil(int x) noexcept nogil:
    return x + 1


cpdef int both(int x) except -1:
    return raises(x) if x < 0 else x


def plain(int times):
    cdef int i, total = 0
    for i in range(times):
        total = both(inlined(total))
    return total


def releases(int times):
    cdef int i, total = 0
    with nogil:
        for i in range(times):
            total = without_gil(total)
    return total


cpdef long fibonacci(long n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls_back(function):
    return function()


def counts(int end):
    for i in range(end):
        yield inlined(i)


async def waits(awaitable):
    return await awaitable


cdef class Book:
    cpdef int balance(self) except -1:
        return 1

    def close(self):
        return self.balance()


cdef class Ledger(Book):
    cpdef int balance(self) except -1:
        return Book.balance(self) + inlined(0)

    def close(self):
        return 2


# What follows is unbalanced.


cdef inline int inlined_leak() noexcept:
    with nogil:
        return 1


cpdef int leak() noexcept:
    with nogil:
        return 1


def leaks_then_calls(function):
    inlined_leak()
    both(1)
    leak()
    inlined(1)
    leak()
    function()
    inlined_leak()
    function()


cdef int ends_twice(int depth) except -1:
    try:
        if depth:
            ends_twice(depth - 1)
            inlined(0)
        return 1
    finally:
        return 2


def ends_twice_then_calls():
    ends_twice(2)
    both(1)


def switches_then_inlined(switch):
    switch()
    inlined(0)
    switch()


def switches_then_both(switch):
    switch()
    both(0)
    switch()


# What follows uses CPU.


@cython.profile(False)
cdef inline double burn(double seconds) noexcept nogil:
    cdef timespec began, now
    cdef double used = 0
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began)
    while used < seconds:
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)
        used = now.tv_sec - began.tv_sec + (now.tv_nsec - began.tv_nsec) / 1e9
    return used


cdef inline double inlined_burner(double seconds) noexcept:
    return burn(seconds)


cpdef double burner(double seconds, int depth):
    return burner(seconds, depth - 1) if depth else inlined_burner(seconds)


def burns_in_steps(double seconds):
    while True:
        yield burn(seconds)
