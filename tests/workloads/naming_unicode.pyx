# Cython spells these names in punycode, from version 3.0 on.


def größe(x):
    return print(x, "size")


cdef class Bücher:
    def zählen(self, x):
        return print(self.prüfen(x), "count")

    cdef object prüfen(self, x):
        return print(x, "check")

    def plain(self, x):
        return print(x, "plain")
