"""Makes certificates with openssl."""

from pathlib import Path

from support.programs import run


def issue(folder: Path, name: str, by: str | None = None, names: str | None = None) -> None:
    """Writes NAME.pem and NAME.key, signed by an earlier one or by itself. Each may sign others."""
    options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    options += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    options += ["-CA", f"{by}.pem", "-CAkey", f"{by}.key"] if by else []
    options += ["-addext", f"subjectAltName={names}"] if names else []
    run("openssl", "req", "-x509", *options, cwd=folder)
