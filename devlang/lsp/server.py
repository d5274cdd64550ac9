"""The protocol's side of the language server."""

import asyncio
import gc
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from devlang.diagnostics import Diagnostic, ModelError, Source, Span
from devlang.lsp.analysis import Analysis
from devlang.syntax.formatter import format_source
from devlang.syntax.highlight import DevlangLexer
from devlang.version import VERSION

# Long enough for edits that are already on their way to arrive, so that only the last of them is checked.
_SETTLING_SECONDS = 0.003
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}
_COMPLETION_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "func": types.CompletionItemKind.Function,
    "type": types.CompletionItemKind.Class,
    "param": types.CompletionItemKind.Constant,
}
# The protocol's token types, by Pygments's.
_COLOURS = {
    "Comment": "comment", "Keyword": "keyword", "Word": "keyword", "Number": "number", "String": "string",
    "Class": "type", "Function": "function", "Builtin": "function",
}  # fmt: skip
_LEGEND = sorted(set(_COLOURS.values()))


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("devlang", VERSION, types.TextDocumentSyncKind.Full)
        self.analyses: dict[str, Analysis] = {}

    def analysis(self, uri: str, *, afresh: bool = False) -> Analysis:
        text = self.workspace.get_text_document(uri).source.replace("\r\n", "\n").replace("\r", "\n")
        last = self.analyses.get(uri)
        if afresh or last is None or last.source.text != text:
            self.analyses[uri] = Analysis(Source(to_fs_path(uri) or uri, text), last.model if last else None)
        return self.analyses[uri]

    def publish(self, uri: str, *, afresh: bool = False) -> None:
        analysis = self.analysis(uri, afresh=afresh)
        diagnostics = [self._diagnostic(found, analysis.place_of(found)) for found in analysis.diagnostics]
        version = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))
        gc.collect(1)  # a little after each answer, or it piles up and delays a later one

    def _diagnostic(self, found: Diagnostic, span: Span) -> types.Diagnostic:
        elsewhere = f"{found.place}: " if found.place and found.place != span else ""
        message = f"{elsewhere}{found.message}\n{found.cure}".strip()
        return types.Diagnostic(self.range_of(span), message, _SEVERITIES[found.severity], source="devlang")

    def units(self, text: str) -> int:
        """The length of a text as the editor counts it, which is usually in UTF-16."""
        return int(self.workspace.position_codec.client_num_units(text))

    def position_of(self, source: Source, offset: int) -> types.Position:
        line, column = source.position(offset)
        return types.Position(line - 1, self.units(source.text[offset - column + 1 : offset]))

    def range_of(self, span: Span) -> types.Range:
        return types.Range(self.position_of(span.source, span.start), self.position_of(span.source, span.end))

    def located(self, uri: str, position: types.Position) -> tuple[Analysis, int]:
        analysis = self.analysis(uri)
        starts, text = analysis.source.line_starts, analysis.source.text
        offset, left = starts[min(position.line, len(starts) - 1)], position.character
        while left > 0 and text[offset : offset + 1] not in "\n":
            offset, left = offset + 1, left - self.units(text[offset])
        return analysis, offset


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.publish(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
async def _changed(params: types.DidChangeTextDocumentParams) -> None:
    await asyncio.sleep(_SETTLING_SECONDS)
    uri = params.text_document.uri
    if uri in server.analyses and server.workspace.get_text_document(uri).version == params.text_document.version:
        server.publish(uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    """Any open file may import the one that was saved."""
    for uri in list(server.analyses):
        server.publish(uri, afresh=True)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    server.analyses.pop(params.text_document.uri, None)
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    analysis, offset = server.located(params.text_document.uri, params.position)
    text = "\n\n".join(analysis.hover(offset))
    # No run of backticks in the model can close this fence, so its text is never read as Markdown.
    fence = "`" * (3 + text.count("``") * 2)
    return (
        types.Hover(types.MarkupContent(types.MarkupKind.Markdown, f"{fence}devlang\n{text}\n{fence}"))
        if text
        else None
    )


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> types.Location | None:
    analysis, offset = server.located(params.text_document.uri, params.position)
    span = analysis.definition(offset)
    if span is None:
        return None
    uri = params.text_document.uri if span.source is analysis.source else Path(span.source.path).resolve().as_uri()
    return types.Location(uri, server.range_of(span))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
def _completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    analysis, offset = server.located(params.text_document.uri, params.position)
    return [
        types.CompletionItem(word, kind=_COMPLETION_KINDS.get(kind, types.CompletionItemKind.Variable), detail=kind)
        for word, kind in analysis.completions(offset).items()
    ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    source = server.analysis(params.text_document.uri).source
    try:
        text = format_source(source)
    except ModelError:
        return None  # the fault is already on show
    return [types.TextEdit(server.range_of(Span(source, 0, len(source.text))), text)] if text != source.text else []


@server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, types.SemanticTokensLegend(_LEGEND, []))
def _colours(params: types.SemanticTokensParams) -> types.SemanticTokens:
    """Highlighting, for editors that read no TextMate grammar."""
    source = server.analysis(params.text_document.uri).source
    data, last = [], types.Position(0, 0)
    for offset, kind, word in DevlangLexer().get_tokens_unprocessed(source.text):
        if colour := next((_COLOURS[part] for part in kind if part in _COLOURS), None):
            here = server.position_of(source, offset)
            step = here.character - last.character * (here.line == last.line)
            data += [here.line - last.line, step, server.units(word), _LEGEND.index(colour), 0]
            last = here
    return types.SemanticTokens(data)
