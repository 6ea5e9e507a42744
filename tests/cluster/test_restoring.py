"""The commands of docs/backup.md, on the chart."""

import tarfile

from cluster.harness.release import NAMESPACE


def test_a_backup_is_taken_through_the_api_server_and_restored_in_the_pod(release, tmp_path):
    cluster, archive = release.cluster, tmp_path / "kiln.tar"
    (tmp_path / "kept.folded").write_text("main;kept 7\n")
    cluster.kiln("upload", tmp_path / "kept.folded", "-n", "default", "--label=service=restored")
    cluster.kiln("backup", archive)
    with tarfile.open(archive) as members:
        assert [name for name in members.getnames() if name.endswith(".db")]

    restore = ["kiln-collector", "restore", "--data-dir", "/var/lib/kiln"]
    with archive.open("rb") as file:
        cluster.kubectl(
            "-n", NAMESPACE, "exec", "-i", "kiln-collector-0", "--", *restore, stdin=file
        )
    release.restart("collector")
    release.wait()
    assert "the backup is restored" in release.logs("collector")
    assert release.top('{service="restored"}', "-n", "default", "--since=1h")["total"] == 7
