"""A fork copies TensorFlow's runtime without its threads, so that any graph would wait for ever."""

import os
import sys

_runtime_is_inherited = False


def check_not_forked() -> None:
    if _runtime_is_inherited:
        raise RuntimeError(
            "TensorFlow cannot run in a process that was forked after it had started. Use "
            "joblib's default backend, or multiprocessing.get_context('spawn')."
        )


def _after_fork() -> None:
    # An import alone does no harm, and no public function says whether the runtime has started.
    global _runtime_is_inherited
    if context := sys.modules.get("tensorflow.python.eager.context"):
        _runtime_is_inherited = getattr(context.context_safe(), "_initialized", False)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
