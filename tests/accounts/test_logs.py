import io
import logging

from accounts import keys, links, tokens
from accounts.logs import RedactSecrets


def test_tokens_and_links_are_cut_from_messages_and_tracebacks():
    token, link = keys.generate(tokens.PREFIX), keys.generate(links.PREFIX)
    handler = logging.StreamHandler(written := io.StringIO())
    handler.addFilter(RedactSecrets())
    logger = logging.Logger("test")
    logger.addHandler(handler)
    logger.error("Failed: %s", f"/a/{token}/b", exc_info=ValueError(link))
    assert written.getvalue() == f"Failed: /a/{token[:10]}[hidden]/b\nValueError: {link[:10]}[hidden]\n"
