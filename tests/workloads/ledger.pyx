# Cython between Python frames, for mixed.py and greenlets.py.

cdef extern from "time.h" nogil:
    long clock()
    long CLOCKS_PER_SEC


cdef inline double compound(double total, int years) noexcept nogil:
    cdef int year
    for year in range(years):
        total = total * 1.000001 + 1  # the hot line
    return total


cdef class Book:
    cdef public double total

    def audit(self, callback):
        return [callback()]  # the calling line

    cpdef double balance(self, double seconds):
        cdef long end = clock() + <long>(seconds * CLOCKS_PER_SEC)
        while clock() < end:
            self.total = compound(self.total, 200000)  # the inlining line
        return self.total


def descend(int depth, callback):
    return [descend(depth - 1, callback) if depth else callback()]
