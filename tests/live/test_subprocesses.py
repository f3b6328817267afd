from exchange.live import subprocesses

HELPER = """
import json, os
from exchange.live.subprocesses import take_orders
orders = take_orders()
print(json.dumps([orders, os.path.samestat(os.fstat(0), os.stat(os.devnull))]), flush=True)
import threading
threading.Event().wait()
"""


def test_a_helper_leaves_standard_input_unread_and_still_ends_with_its_parent(tmp_path, monkeypatch):
    """On Windows, importing SciPy waits for any pending read of a pipe on standard input."""
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/idle.py").write_text(HELPER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(subprocesses, "__package__", "helpers")
    child = subprocesses.Child("idle")
    try:
        child.order("orders")
        assert child.answer() == ["orders", True]
        child.process.stdin.close()  # as the parent's death does
        assert child.process.wait(30) == 3
    finally:
        child.stop()
