from .fixed import alpha_for as alpha_for
from .fixed import plan as plan
from .fixed import power as power
from .fixed import sample_size as sample_size
from .stopping import sequential as sequential
