"""The headers by which the browser confines the page, cell code and outputs.

The server sends them, and so does a static site's service worker. `{base}` is the page's URL.
"""

HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}

PAGE = (
    "default-src 'none'; script-src {base}assets/; worker-src {base}assets/; connect-src {base}; "
    "style-src {base}assets/ 'unsafe-inline'; font-src {base}assets/; img-src data: blob:; "
    "media-src data: blob:; frame-src {base}assets/web/frame.html; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# A worker obeys the policy of its own script. Without `worker-src 'none'` cell code could start
# a nested worker that has no policy.
SCRIPT = (
    "default-src 'none'; script-src {base}assets/ 'unsafe-eval'; connect-src {base}assets/; "
    "worker-src 'none'; frame-ancestors 'none'"
)
# Active HTML output runs here, with an origin of its own and no way to reach the network.
FRAME = (
    "sandbox allow-scripts; default-src 'none'; "
    "script-src 'unsafe-inline' 'unsafe-eval' data: blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; media-src data: blob:; font-src data:; "
    "base-uri 'none'; form-action 'none'"
)
FRAME_HEADERS = {
    # No Content Security Policy covers WebRTC. web/src/page/outputs/sandbox.ts checks this one.
    "Connection-Allowlist": "(); webrtc=block",
    # Firefox takes a sandboxed frame for another origin's, and would not load it.
    "Cross-Origin-Resource-Policy": "cross-origin",
}
# For the user's files and everything else.
DATA = "sandbox; default-src 'none'; frame-ancestors 'none'"
