"""Runs the chart's pods without a container runtime."""

import os
import re
import shlex

from tests.support.installation import BIN
from tests.support.processes import Process, free_port


class PodAsProcesses:
    """Runs a pod's commands in a mount namespace, where its service account lies at the usual path."""

    def __init__(self, spec, folder, lab, token, secrets):
        self.spec, self.folder, self.port = spec, folder, free_port()
        account = folder / "account"
        account.mkdir()
        (account / "token").write_text(token)
        (account / "ca.crt").write_bytes(lab.certificate.read_bytes())
        self.prelude = (
            "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io && "
            f"cp -r {shlex.quote(str(account))} /var/run/secrets/kubernetes.io/serviceaccount"
        )
        self.replacements = {"0.0.0.0:8000": f"127.0.0.1:{self.port}", "/data": str(folder / "data")}
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            if secret := volumes[mount["name"]].get("secret"):
                (folder / mount["name"]).mkdir()
                for key, text in secrets[secret["secretName"]].items():
                    (folder / mount["name"] / key).write_text(text)
                    self.replacements[f"{mount['mountPath']}/{key}"] = str(folder / mount["name"] / key)
        self.env = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "none"),
            "ULLAGE_DATA_DIR": str(folder / "data"),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(lab.port),
        }

    def start(self, container):
        words = shlex.join(map(self._on_this_machine, container["command"]))
        env = self.env | {
            each["name"]: self._on_this_machine(each.get("value", "")) for each in container["env"]
        }
        command = ["unshare", "--mount", "sh", "-c", f"{self.prelude} && exec {words}"]
        return Process(command, self.folder / f"{container['name']}.log", env=env, cwd="/")

    def _on_this_machine(self, text):
        pattern = "|".join(map(re.escape, self.replacements))
        return re.sub(pattern, lambda found: self.replacements[found[0]], text)

    def initialise(self):
        for container in self.spec["initContainers"]:
            step = self.start(container)
            assert step.popen.wait(120) == 0, step.output
