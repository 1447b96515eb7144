# cython: profile=True, auto_pickle=False
"""Functions whose events differ from what their source suggests."""

ctypedef fused number:
    int
    double


cpdef number scale(number x):
    return x


cdef class Shape:
    cpdef number grow(self, number x):
        return x

    cpdef area(self):
        return 1


def area_of(Shape shape):
    return shape.area()


def inner():
    yield 1
    yield 2


def outer():
    yield from inner()
