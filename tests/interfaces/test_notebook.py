"""The cell magic and rich display, in a real kernel."""

from jupyter_client.manager import run_kernel


def test_a_notebook():
    with run_kernel() as kernel:

        def run(code):
            messages = []
            reply = kernel.execute_interactive(code, output_hook=messages.append, timeout=60)
            assert reply["content"]["status"] == "ok", reply["content"]
            return [message["content"] for message in messages if {"data", "text"} & message["content"].keys()]

        run("%load_ext giry")
        (picture,) = run("%%giry\nlet p = 1/2\ndiagram both = Flip(p) ; copy")
        assert "<svg" in picture["data"]["image/svg+xml"]

        verdict, result = run("%%giry model\ncheck c: Flip(p) = Flip(1/3)\neval e: Flip(p)")
        assert "refuted" in verdict["data"]["text/html"]
        assert result["data"]["text/plain"] == "1/2|0> + 1/2|1>"
        assert "text/html" in result["data"]

        (error,) = run("%%giry\nlet q = pp")
        assert "1 | let q = pp" in error["text"]

        (verdict,) = run("%%giry\nlet p = 1/3\ncheck c: Flip(p) = Flip(1/3)")
        assert verdict["data"]["text/plain"].startswith("c: proved")

        (shown,) = run("model.diagram('both')")
        assert "image/svg+xml" in shown["data"]
