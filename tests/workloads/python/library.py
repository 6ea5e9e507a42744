"""Gives parts of the standard library real input, until it is killed: library.py WORKLOAD"""

import argparse
import ast
import difflib
import inspect
import pydoc
import sys


def compare():
    old = inspect.getsource(argparse).splitlines()[:600]
    new = [line.replace("self", "this") for line in old]
    while True:
        list(difflib.ndiff(old, new))


def document():
    tree = ast.parse(inspect.getsource(argparse))
    while True:
        getattr(ast, "unparse", ast.dump)(tree)  # 3.8 has only the second
        pydoc.render_doc(argparse)


globals()[sys.argv[1]]()
