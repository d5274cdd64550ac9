"""The language server."""

import gc

from devlang.extras import require
lazy from devlang.lsp.server import server


def serve() -> None:
    """Speak the Language Server Protocol on standard input and output, until the editor exits."""
    require("pygls", "lsp", "the language server")

    # A check makes many small objects and few cycles: a full collection in the midst of one would double its time.
    gc.freeze()
    gc.set_threshold(50_000)
    server.start_io()
