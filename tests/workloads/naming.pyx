# One of every kind of function that Cython makes. Each can raise, and so has a name for its tracebacks.

ctypedef fused number:
    int
    double

hook = print


def plain(x):
    return hook(x, "plain")


def _private(x, y=1):
    return hook(x, y, "private")


# The symbol of a.b, which ends in "1a_1b", could also be that of a_1b.
def a_1b(x):
    return hook(x, "a_1b")


cdef class a:
    def b(self, x):
        return hook(x, "a.b")


cdef object only_c(x):
    return hook(x, "only_c")


cpdef object both(x):
    return hook(only_c(x), "both")


cdef object fused_c(number x):
    return hook(x, "fused_c")


def fused_def(number x):
    return hook(fused_c(x), "fused_def")


cpdef fused_both(number x):
    return hook(x, "fused_both")


def outer(x):
    def inner(y):
        return hook(x, y, "inner")

    return inner, lambda z: hook(z, "lambda")


def generate(x):
    yield hook(x, "generate")


def expression(x):
    return (hook(y, "genexpr") for y in x)


async def wait(x):
    return await hook(x, "wait")


cdef class Book:
    cdef object entries

    def __init__(self, entries):
        self.entries = hook(entries, "init")

    def __len__(self):
        return hook(self.entries, "len")

    def balance(self, x):
        return hook(self.audit(x), "balance")

    cdef object audit(self, x):
        return hook(x, "audit")

    cpdef object close(self, x):
        return hook(x, "close")

    def pages(self):
        yield hook(self.entries, "pages")

    @property
    def owner(self):
        return hook(self.entries, "get")

    @owner.setter
    def owner(self, value):
        hook(value, "set")

    @staticmethod
    def blank(x):
        return hook(x, "blank")


class Shelf:
    def balance(self, x):
        return hook(x, "shelf")

    class Row:
        def count(self, x):
            return hook(x, "row")
