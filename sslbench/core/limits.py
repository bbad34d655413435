"""Sizes past which input is refused. Each lies well above real use."""

MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 192_000
MAX_CLIP_S = 600.0
MAX_CHANNELS = 64
MAX_CLIP_VALUES = 2**27  # channels times samples: 512 MiB of float32
MAX_CLIPS = 100_000_000  # in one split
MIN_RT60_S = 0.05
MAX_RT60_S = 20.0
MAX_ROOM_M = 500.0
MAX_IMAGES = 50_000_000  # image sources for one clip
MAX_RESPONSE_VALUES = 2**28  # held at once for one impulse response
MAX_SOURCES = 4
MAX_BABBLE_TALKERS = 64
