"""A real gRPC socket that answers with a kubelet's recorded bytes."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

RECORDINGS = Path(__file__).parents[2] / "recordings"


class ReplayedKubelet:
    """`replies` maps a method to its bytes or to an error code. `faults` are answered first, once each."""

    def __init__(self, recording="v1.34-static"):
        self.folder = RECORDINGS / recording
        self.checkpoint = self.folder / "cpu_manager_state.json"
        self.replies = {
            "List": (self.folder / "podresources-list.pb").read_bytes(),
            "GetAllocatableResources": (self.folder / "podresources-allocatable.pb").read_bytes(),
        }
        self.faults = []
        # pytest's own folders can be longer than a socket's path may be.
        self.socket = Path(tempfile.mkdtemp(prefix="kubelet-")) / "kubelet.sock"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.socket.parent)

    def start(self):
        methods = {name: self._handler(name) for name in self.replies}
        self._server = grpc.server(ThreadPoolExecutor(2))
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)]
        )
        self._server.add_insecure_port(f"unix:{self.socket}")
        self._server.start()

    def stop(self):
        self._server.stop(0).wait()

    def _handler(self, method):
        def answer(_request, context):
            reply = self.faults.pop(0) if self.faults else self.replies[method]
            if isinstance(reply, grpc.StatusCode):
                context.abort(reply, "refused")
            return reply

        return grpc.unary_unary_rpc_method_handler(answer)
