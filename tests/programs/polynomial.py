"""Fit a cubic to a sine three ways: by hand, through a Function, and with nn and optim."""

import math

import torch

torch.manual_seed(0)
device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
x = torch.linspace(-math.pi, math.pi, 200, device=device, dtype=torch.float)
y = torch.sin(x)

a, b, c, d = (torch.randn((), device=device, requires_grad=True) for _ in range(4))
for step in range(150):
    loss = (a + b * x + c * x**2 + d * x**3 - y).pow(2).sum()
    if step % 50 == 0:
        print(f"loss {loss.item():.4f}")
    loss.backward()
    with torch.no_grad():
        for weight in a, b, c, d:
            weight -= 2e-5 * weight.grad
            weight.grad = None
print(f"y = {a.item():.4f} + {b:.4f} x + {float(c.detach()):.4f} x^2 + {d.item():.4f} x^3")


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value):
        ctx.save_for_backward(value)
        return value**3

    @staticmethod
    def backward(ctx, gradient):
        (value,) = ctx.saved_tensors
        return gradient * 3 * value**2


weights = torch.tensor([0.5, -0.1], requires_grad=True)
for _ in range(100):
    loss = torch.mean((weights[0] * x + Cube.apply(weights[1] * x) - y) ** 2)
    loss.backward()
    weights.data += -0.01 * weights.grad.data
    weights.grad.zero_()
print(f"loss {loss.item():.4f} at", weights.tolist())

powers = x.unsqueeze(-1).pow(torch.tensor([1, 2, 3]))
model = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Flatten(0, 1))
optimizer = torch.optim.RMSprop(model.parameters(), lr=3e-3)
for _ in range(60):
    loss = torch.nn.MSELoss()(model(powers), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(model, model[0].weight[:, 0].item(), model[0].bias.item())
