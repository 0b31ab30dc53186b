"""Two networks in turn: a forger of points, and a critic with a penalty on its own gradient."""

import torch
from torch import autograd, nn, optim

torch.manual_seed(5)
forger = nn.Sequential(nn.Linear(2, 8), nn.LeakyReLU(0.2), nn.Linear(8, 2))
critic = nn.Sequential(nn.Linear(2, 8), nn.Softplus(), nn.Linear(8, 1))
forging = optim.Adam(forger.parameters(), lr=0.02, betas=(0.5, 0.9))
judging = optim.Adam(critic.parameters(), lr=0.1, betas=(0.5, 0.9))

for step in range(40):
    real = torch.normal(2.0, 0.5, size=(32, 2))
    fake = forger(torch.randn_like(real))

    share = torch.rand(32, 1)
    between = (share * real + (1 - share) * fake.detach()).requires_grad_(True)
    verdict = critic(between)
    (slope,) = autograd.grad(verdict, between, torch.ones_like(verdict), create_graph=True)
    penalty = ((slope.norm(2, dim=1) - 1) ** 2).mean()
    judging.zero_grad()
    (critic(fake.detach()).mean() - critic(real).mean() + penalty).backward()
    judging.step()

    forging.zero_grad()
    (-critic(fake).mean()).backward()
    forging.step()
    if step % 13 == 0:
        print(f"loss {(fake.mean(0) - real.mean(0)).abs().max():.4f}, penalty {penalty:.4f}")
