"""What computes primitives and compiles programs. Importing this installs the engine for NumPy."""

from shapely_ad._engines.cpu.engine import CpuEngine
from shapely_ad._ir.engine import set_host

set_host(CpuEngine())
