"""A hand-written recurrent network on a data set of the user's own, keeping its best weights."""

import copy

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, random_split


class Walks(Dataset):
    """Does a random walk end above where it began?"""

    def __init__(self):
        self.steps = np.random.default_rng(0).normal(size=(120, 5, 1)).astype(np.float32)

    def __len__(self):
        return len(self.steps)

    def __getitem__(self, index):
        return {"steps": self.steps[index], "rises": float(self.steps[index].sum() > 0)}


class Recurrent(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.start = nn.Parameter(torch.Tensor(1, width).uniform_(-0.1, 0.1))
        self.cell, self.out = nn.Linear(1 + width, 2 * width), nn.Linear(width, 1)
        nn.init.xavier_uniform_(self.cell.weight, gain=nn.init.calculate_gain("tanh"))
        self.cell.bias.data.fill_(0.01)

    def forward(self, steps):
        state = self.start.expand(len(steps), -1)
        history = torch.zeros(len(steps), steps.size(1), state.size(1))
        for time, step in enumerate(steps.permute(1, 0, 2)):
            gate, news = self.cell(torch.cat([step, state], 1)).chunk(2, dim=1)
            state = torch.lerp(state, news.tanh(), gate.sigmoid())
            history[:, time] = state
        return self.out(history[:, -2:].mean(dim=1)).squeeze(1)


torch.manual_seed(4)
train, held_out = random_split(Walks(), [100, 20], generator=torch.Generator().manual_seed(42))
loader = DataLoader(train, batch_size=16, shuffle=True, drop_last=True)
model, criterion = Recurrent(6), nn.BCEWithLogitsLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, nesterov=True)
schedule = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, max_lr=0.5, epochs=4, steps_per_epoch=len(loader)
)
best, lowest = None, float("inf")
for _ in range(4):
    for batch in loader:
        loss = criterion(model(batch["steps"]), batch["rises"].float())
        model.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    with torch.inference_mode():
        batch = next(iter(DataLoader(held_out, batch_size=len(held_out))))
        loss = criterion(model(batch["steps"]), batch["rises"].float())
    print(f"loss {loss:.4f}")
    if loss < lowest:
        best, lowest = copy.deepcopy(model.state_dict()), loss

model.load_state_dict(best)
right = (model(batch["steps"]) > 0).type(torch.float64) == batch["rises"]
print(list(best), np.mean(right.numpy()))
