"""Imports the modules that its arguments name, and prints what the interpreter itself knows of its C functions.

Without arguments it imports all of the interpreter's own extension modules. The output is JSON: for each file, a list
of [address in the file, kind, the names that its module or type goes by, its own name]. The kind is "method", "slot",
"property", "loose" for a function of no module, or "indirect" for a name by which the function is only reached.
"""

import bisect
import ctypes
import gc
import importlib
import json
import os
import sys
import types
import warnings

HEADER = object.__basicsize__
TP_NAME = HEADER + 8
TP_FLAGS, TP_BASE = 144, 232
HEAP_TYPE = 1 << 9
# The slots that have no descriptor, or whose descriptor another can hide. Each has the offset from tp_name of its
# table's pointer, or 0 if it is in the type, and its own offset.
SLOTS = [
    (0, 112, "__str__"),
    (0, 272, "__init__"),
    (0, 288, "__new__"),
    (0, 376, ""),
    (80, 0, "__len__"),
    (80, 8, "__add__"),
    (80, 16, "__mul__"),
    (80, 24, "__getitem__"),
    (80, 40, "__setitem__"),
    (80, 40, "__delitem__"),
    (80, 56, "__contains__"),
    (88, 0, "__len__"),
    (88, 8, "__getitem__"),
]
# A descriptor begins with its type, its name and its qualified name.
DESCRIPTOR = HEADER + 24
TEST_MODULES = ("_test", "xx", "_xxtest", "_ctypes_test")
THUNK_BYTES = 16


def word(address):
    return ctypes.c_size_t.from_address(address).value


def text(address):
    return ctypes.string_at(word(address)).decode()


def own_modules():
    (directory,) = [path for path in sys.path if path.endswith("lib-dynload")]
    names = {name.split(".")[0] for name in os.listdir(directory)} | set(sys.builtin_module_names)
    return sorted(name for name in names if not name.startswith(TEST_MODULES))


def method_of(function):
    """Returns the name and the C function in a builtin function's PyMethodDef."""
    definition = word(id(function) + HEADER)
    return text(definition), word(definition + 8)


def functions_of_modules():
    get_definition = ctypes.pythonapi.PyModule_GetDef
    get_definition.argtypes, get_definition.restype = [ctypes.py_object], ctypes.c_size_t
    for function in gc.get_objects():
        if not isinstance(function, types.BuiltinFunctionType) or isinstance(function.__self__, type):
            continue
        name, address = method_of(function)
        module = function.__self__
        if isinstance(module, types.ModuleType):
            definition = get_definition(module)
            owners = [module.__name__] + ([text(definition + HEADER + 24)] if definition else [])
            owners += ["os"] if getattr(os, name, None) is function else []
            yield address, "method", owners, name
        else:
            yield address, "loose", [], name


def all_types(root=object):
    return {root}.union(*map(all_types, type.__subclasses__(root)))


def slots_of(cls):
    def read(start, table, offset):
        table = word(start + TP_NAME + table) if table else start + TP_NAME
        return table and word(table + offset)

    base = word(id(cls) + TP_NAME + TP_BASE)
    for table, offset, name in SLOTS:
        address = read(id(cls), table, offset)
        yield address, "indirect" if base and address == read(base, table, offset) else "slot", name


def members_of(cls):
    yield from slots_of(cls)
    for member in vars(type)["__dict__"].__get__(cls).values():
        kind = type(member)
        if kind is staticmethod and isinstance(member.__func__, types.BuiltinFunctionType):
            name, address = method_of(member.__func__)
            yield address, "method", name
        elif kind in (types.MethodDescriptorType, types.ClassMethodDescriptorType) and member.__objclass__ is cls:
            definition = word(id(member) + DESCRIPTOR)
            yield word(definition + 8), "method", text(definition)
        elif kind is types.GetSetDescriptorType and member.__objclass__ is cls:
            definition = word(id(member) + DESCRIPTOR)
            yield word(definition + 8), "property", text(definition)
            yield word(definition + 16), "property", text(definition)
        elif kind is types.WrapperDescriptorType and member.__objclass__ is cls:
            yield word(id(member) + DESCRIPTOR + 8), "slot", member.__name__


def everything():
    yield from functions_of_modules()
    for cls in all_types():
        owner = text(id(cls) + TP_NAME)
        # A class that Python code defines only gets copies of its bases' slots.
        is_compiled = "." in owner or not word(id(cls) + TP_NAME + TP_FLAGS) & HEAP_TYPE
        for address, kind, name in members_of(cls):
            yield address, kind if is_compiled or kind != "slot" else "indirect", [owner], name


def jumps_at(address):
    """Yields the target of whatever looks like a jump in a function's first bytes."""
    code = ctypes.string_at(address, THUNK_BYTES + 4)
    for at in range(THUNK_BYTES):
        size = {0xE9: 4, 0xEB: 1}.get(code[at])
        if size:
            yield address + at + 1 + size + int.from_bytes(code[at + 1 : at + 1 + size], "little", signed=True)


def mapped_files():
    """Returns the start, the end, the path and the load bias of each mapping of a file."""
    mappings, biases = [], {}
    with open("/proc/self/maps") as maps:
        for fields in map(str.split, maps):
            start, end = (int(address, 16) for address in fields[0].split("-"))
            if len(fields) > 5 and fields[5].startswith("/") and int(fields[2], 16) == 0 and fields[5] not in biases:
                is_fixed = ctypes.string_at(start + 16, 1) == b"\2"
                biases[fields[5]] = 0 if is_fixed else start
            if "x" in fields[1] and fields[-1] in biases:
                mappings.append((start, end, fields[-1], biases[fields[-1]]))
    return mappings


def main():
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or own_modules():
        try:
            # Before 3.9, a type may not be ready until something looks into it.
            for value in list(vars(importlib.import_module(name)).values()):
                getattr(type(value), "__doc__", None)
        except ImportError:
            assert not sys.argv[1:]
    mappings, files = mapped_files(), {}
    for address, kind, *name in everything():
        start, end, path, bias = mappings[bisect.bisect(mappings, (address + 1,)) - 1]
        if start <= address < end:
            files.setdefault(path, []).append([address - bias, kind, *name])
            files[path] += [[target - bias, "indirect", *name] for target in jumps_at(address)]
    json.dump(files, sys.stdout)


main()
