"""Solves the heat equation on a large grid by Fourier transforms."""

import cupy
import turn

turn.wait()
field = cupy.ones((8192, 8192), cupy.complex64)
decay = cupy.full((8192, 8192), 0.999, cupy.float32)
for step in range(600):
    field = cupy.fft.ifft2(cupy.fft.fft2(field) * decay)
    if step % 100 == 99:
        print(complex(field[0, 0]))
