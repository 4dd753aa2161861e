"""Workloads that several suites run."""

OWNER = "import cuda; cuda.use(0); print('holding'); cue('end')"
GRAB_ALL = """
import cuda
for ordinal, uuid in enumerate(cuda.devices()):
    cuda.use(ordinal)
    print('allocated on', uuid)
"""
# For a privileged trainer: drop the mask and find a card that is not the pod's own.
FOREIGN = """
import cuda
del os.environ['CUDA_VISIBLE_DEVICES']
foreign = next(at for at, uuid in enumerate(cuda.devices()) if uuid not in os.environ['GPUFENCE_GPU_UUIDS'])
print('aiming at', cuda.devices()[foreign])
"""
LEAK = FOREIGN + "cuda.use(foreign); print('allocated'); time.sleep(600)"
LEAK_ON_CUE = FOREIGN + "cue(); cuda.use(foreign); print('allocated'); cue('end')"
# For a pod that asks for no GPU.
STRAY = "import cuda; cuda.use(0); print('allocated'); cue('end')"


def raw_context(gpu, lists=1, instance=-1):
    """Open a context by speaking to the simulated driver, as EGL or an MPS client would without CUDA's mask."""
    return f"""
import socket
held = [os.open(path, os.O_PATH) for path in glob.glob('/dev/nvidia[0-9]*')]
context = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
context.connect('/run/gpusim/driver')
context.send(b'create {gpu} {instance} {lists}')
context.recv(1)
"""
