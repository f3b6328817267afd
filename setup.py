"""Compiles the hot modules with mypyc. Everything else about the package is in pyproject.toml."""

import os
import runpy
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

native = runpy.run_path("exchange/native.py")


class BuildWholeOrNothing(build_ext):
    """Never leaves modules of two builds side by side, nor a part of one."""

    def run(self):
        self.remove_compiled()
        super().run()
        if not all(Path(self.get_ext_fullpath(each.name)).exists() for each in self.extensions):
            self.remove_compiled()

    def build_extension(self, extension):
        if plain := getattr(extension, "plain_sources", None):
            flags = [flag for flag in extension.extra_compile_args if not flag.startswith("--param")]
            flags += [] if sys.platform == "win32" else ["-O2"]
            extension.extra_objects = self.compiler.compile(
                plain, self.build_temp, include_dirs=extension.include_dirs, extra_postargs=flags
            )
        if sys.platform == "linux" and "gcc" in self.compiler.compiler_so[0]:
            # The order path is one large file of C. This has GCC share it out among the cores.
            parallel = [f"-flto={os.cpu_count() or 1}"]
            extension.extra_compile_args = [*extension.extra_compile_args, *parallel]
            extension.extra_link_args = extension.extra_compile_args
        super().build_extension(extension)

    def remove_compiled(self):
        root = Path() if self.inplace else Path(self.build_lib)
        for path in (root / "exchange").rglob("*" + EXTENSION_SUFFIXES[0]):
            path.unlink()


def divide(library):
    """Join the modules' C in two files: one to inline heavily, and one that is quick to compile."""
    inlined = native["compiled_sources"](native["INLINED"])
    names = {"__native_exchange___" + name.replace("/", "___").replace(".py", ".c") for name in inlined}
    names |= {"getargsfast.c", "int_ops.c", "float_ops.c", "list_ops.c"}  # all of mypyc's runtime that they need
    for file, wanted in ("build/inlined.c", True), ("build/plain.c", False):
        chosen = [Path(source) for source in library.sources if (Path(source).name in names) == wanted]
        Path(file).write_text("".join(f'#include "{path.relative_to("build").as_posix()}"\n' for path in chosen))
    library.sources, library.plain_sources = ["build/inlined.c"], ["build/plain.c"]
    library.include_dirs = [*library.include_dirs, "build/exchange"]


def compiled_extensions():
    from mypyc.build import mypycify

    options = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    options += ["--shadow-file", "exchange/__init__.pyi", "exchange/py.typed"]  # empty, or mypy reads every module
    try:
        extensions = mypycify(
            options + [f"exchange/{name}" for name in native["compiled_sources"]()],
            group_name=f"exchange.{native['build_name']()}",
            debug_level="0",
            multi_file=True,
        )
    except SystemExit:  # it has printed a type error, as a newer numpy's annotations can cause
        print("warning: mypyc could not compile the package, so it will run interpreted", file=sys.stderr)
        return []
    divide(extensions[0])
    for extension in extensions:
        extension.optional = True  # with no C compiler, the same source runs interpreted
        if sys.platform != "win32":
            # Fused multiply-adds would round differently from the interpreter, and so change digests.
            # The other flags, chosen by benchmark, mostly let the compiler inline the order path.
            flags = ["-ffp-contract=off", "-fvisibility=hidden", "-fno-tree-vectorize"]
            flags += [
                "--param=max-inline-insns-auto=600",
                "--param=inline-unit-growth=300",
                "--param=large-function-growth=1000",
            ]
            extension.extra_compile_args = [*extension.extra_compile_args, *flags]
    return extensions


# An installer runs this file three times, and translating to C is too slow to do for the metadata as well.
building = {"build", "build_ext", "bdist_wheel", "editable_wheel"} & set(sys.argv)
setup(ext_modules=compiled_extensions() if building else [], cmdclass={"build_ext": BuildWholeOrNothing})
