"""Jobs for child processes, in a module that is quick to import."""

import os
from importlib import import_module


def print_and_name_process():
    print("a library's chatter", flush=True)
    yield os.getpid()
    yield "done"


def answer_then(action):
    yield 42
    yield action()


def import_trials():
    yield import_module("pfnrt.automl.trial").__name__
