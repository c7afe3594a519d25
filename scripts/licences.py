"""Fails if a pinned package has a licence, or bundles a library, that nobody has reviewed.

Run it where `.ci/requirements.txt` is installed. `docs/licences.md` has the outcome of each review.
"""

import re
import sys
from collections.abc import Iterator
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement

PINS = Path(__file__).parents[1] / ".ci/requirements.txt"

# As packages spell them.
ANY_PACKAGE_MAY_HAVE = {
    *("0BSD", "BSD", "BSD License", "BSD-2-Clause", "BSD-3-Clause", "BSD 3-Clause"),
    *("MIT", "MIT-0", "MIT-CMU", "MIT License", "ISC", "ISC License (ISCL)"),
    *("Unlicense", "The Unlicense (Unlicense)"),
    *("Apache-2.0", "Apache Software License", "PSF-2.0", "Python Software Foundation License"),
    *("MPL-2.0", "Mozilla Public License 2.0 (MPL 2.0)"),  # it binds only that package's own files
}
ONE_PACKAGE_MAY_HAVE = dict.fromkeys(("psycopg", "psycopg-binary", "psycopg-pool"), "LGPL-3.0-only")

# The shared libraries and programs in Linux wheels, which a package's own licence does not cover.
BUNDLED = {
    "av": """SvtAv1Enc Xau asound avcodec avdevice avfilter avformat avutil dav1d drm gmp gnutls hogweed
        nettle opus sharpyuv swresample swscale unistring vmaf vpl vpx webp webpmux x264 x265 xcb""",
    "claude-agent-sdk": "claude",
    "pillow": """Xau avif brotlicommon brotlidec freetype harfbuzz jpeg lcms2 lzma openjp2 png16 sharpyuv tiff
        webp webpdemux webpmux xcb zstd""",
    "pillow-heif": "de265 heif x265",
    "psycopg-binary": """com_err crypt crypto gssapi_krb5 k5crypto keyutils krb5 krb5support lber ldap pq
        sasl2 ssl""",
}


def licences(package: Distribution) -> set[str]:
    """Both sides of an OR, so that no choice is made unseen."""
    metadata = package.metadata
    classifiers = [one for one in metadata.get_all("Classifier", []) if one.startswith("License ::")]
    names = {one.rpartition(" :: ")[2] for one in classifiers} - {"OSI Approved"}
    [stated] = metadata.get_all("License-Expression") or (
        [""] if names else metadata.get_all("License", ["none"])
    )
    return names | {one.strip("()") for one in re.split(" AND | OR ", stated) if one}


def bundled(package: Distribution) -> set[str]:
    files = (one for one in package.files or [] if one.parent.name.endswith((".libs", "_bundled")))
    return {re.split("[-.]", one.name)[0].removeprefix("lib") for one in files} - {""}


def problems(pins: str) -> Iterator[str]:
    for pin in (Requirement(line) for line in pins.splitlines() if line and not line.startswith("#")):
        if pin.marker and not pin.marker.evaluate():
            continue
        try:
            package = distribution(pin.name)
        except PackageNotFoundError:
            yield f"{pin.name} is not installed."
            continue
        if package.version not in pin.specifier:
            yield f"{pin.name} is installed at {package.version}, which is not its pin."
        for name in sorted(licences(package) - ANY_PACKAGE_MAY_HAVE - {ONE_PACKAGE_MAY_HAVE.get(pin.name)}):
            yield f"{pin.name} has the licence {name[:80]!r}, which is not reviewed."
        for name in sorted(bundled(package) - set(BUNDLED.get(pin.name, "").split())):
            yield f"{pin.name} bundles {name}, which is not reviewed."


if __name__ == "__main__":
    sys.exit("\n".join(problems(PINS.read_text("utf-8"))) or None)
