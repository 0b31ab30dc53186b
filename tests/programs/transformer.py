"""A tiny transformer that learns a line of text, and then continues it."""

import torch
from torch import nn
from torch.nn import functional as F

torch.manual_seed(3)
text = "the gradient flows backward and the loss goes down. " * 4
alphabet = sorted(set(text))
data = torch.tensor([alphabet.index(letter) for letter in text], dtype=torch.long)
SPAN, WIDTH, HEADS = 8, 16, 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 32),
            nn.GELU(),
            nn.Linear(32, WIDTH),
            nn.Dropout(0.1),
        )
        self.register_buffer("visible", torch.tril(torch.ones(SPAN, SPAN)))

    def forward(self, x):
        batch, length, _ = x.size()
        parts = self.qkv(self.norm(x)).split(WIDTH, dim=2)
        q, k, v = (part.view(batch, length, HEADS, -1).transpose(1, 2) for part in parts)
        scores = q @ k.transpose(-2, -1) * k.size(-1) ** -0.5
        scores = scores.masked_fill(self.visible[:length, :length] == 0, float("-inf"))
        x = x + (F.softmax(scores, dim=-1) @ v).transpose(1, 2).contiguous().view(x.shape)
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.letters, self.places = nn.Embedding(len(alphabet), WIDTH), nn.Embedding(SPAN, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(2))
        self.head = nn.Linear(WIDTH, len(alphabet), bias=False)
        self.head.weight = self.letters.weight
        self.apply(self.start)

    def start(self, module):
        if isinstance(module, nn.Linear | nn.Embedding):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.1)

    def forward(self, indices):
        x = self.letters(indices) + self.places(torch.arange(indices.shape[1]))
        for block in self.blocks:
            x = block(x)
        return self.head(x)

    @torch.no_grad()
    def continued(self, indices, count):
        for _ in range(count):
            logits = self(indices[:, -SPAN:])[:, -1, :] / 0.8
            best, _ = torch.topk(logits, 3)
            logits[logits < best[:, [-1]]] = -float("inf")
            indices = torch.cat((indices, torch.multinomial(logits.softmax(-1), 1)), dim=1)
        return indices


model = Model()
groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95))
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=40)
for step in range(40):
    starts = torch.randint(len(data) - SPAN, (8,))
    x, y = (torch.stack([data[i + ahead : i + ahead + SPAN] for i in starts]) for ahead in (0, 1))
    loss = F.cross_entropy(model(x).view(-1, len(alphabet)), y.view(-1), label_smoothing=0.05)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    schedule.step()
    if step % 13 == 0:
        print(f"loss {loss:.4f}, gradient {norm:.4f}, rate {schedule.get_last_lr()[0]:.5f}")
print("".join(alphabet[i] for i in model.eval().continued(data[None, :4], 20)[0].tolist()))
