"""Keeps a test cluster running, for development.

  ctl.sh NAME up [NODES]        start it: 2 nodes by default, 0 for only a control plane
  ctl.sh NAME install [OPTION]  load build/bin, and install the chart with Helm options
  ctl.sh NAME reload            load build/bin, and restart Kiln's pods
  ctl.sh NAME run COMMAND...    run kubectl, helm, kiln, curl or a shell on the cluster's network
  ctl.sh NAME down              remove it

KILN_CLUSTER=NAME makes pytest use it.
"""

import os
import sys

from cluster.harness import images
from cluster.harness.cluster import Cluster, why_unavailable
from cluster.harness.release import Release


def main(arguments: list[str]) -> None:
    if len(arguments) < 2:
        sys.exit(__doc__)
    if reason := why_unavailable():
        sys.exit(f"error: {reason}")
    cluster = Cluster(arguments[0])
    match arguments[1:]:
        case ["up", *nodes]:
            cluster.up(*map(int, nodes))
            if cluster.nodes:
                cluster.load_images(*images.support(cluster.state))
        case ["install", *options]:
            cluster.load_images(images.development(cluster.state))
            print(Release(cluster).install(*options, wait=False))
        case ["reload"]:
            cluster.load_images(images.development(cluster.state))
            Release(cluster).restart()
        case ["run", *words] if words:
            os.execvpe("nsenter", cluster.command(*words), {**os.environ, **cluster.env})
        case ["down"]:
            cluster.down()
        case _:
            sys.exit(__doc__)


main(sys.argv[1:])
