"""With this folder first on `sys.path`, `import torch` and `import torchvision` give minigrad.

A folder reaches further than an import hook would: child processes inherit it, and libraries that
ask which PyTorch is installed find their answer in its `.dist-info` folders.
"""
