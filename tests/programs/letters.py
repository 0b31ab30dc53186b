"""Character-level language models on bare tensors: counted pairs, then an embedding table."""

import torch
import torch.nn.functional as F

words = ["oak", "ash", "elm", "alder", "birch", "beech", "larch", "maple", "cedar", "hazel"]
letters = [".", *sorted(set("".join(words)))]
number = {letter: i for i, letter in enumerate(letters)}
generator = torch.Generator().manual_seed(2_147_483_647)

counts = torch.zeros((len(letters), len(letters)), dtype=torch.int32)
contexts, following = [], []
for word in words:
    context = [0, 0, 0]
    for letter in word + ".":
        counts[context[-1], number[letter]] += 1
        contexts.append(context)
        following.append(number[letter])
        context = context[1:] + [number[letter]]
X, Y = torch.tensor(contexts), torch.tensor(following)
chances = (counts + 1).float()
chances /= chances.sum(1, keepdim=True)
print(f"loss {-chances[X[:, -1], Y].log().mean():.4f}")

table = torch.randn((len(letters), 4), generator=generator)
W1 = torch.randn((12, 30), generator=generator) * 0.3
gain, shift = torch.ones((1, 30)), torch.zeros((1, 30))
W2 = torch.randn((30, len(letters)), generator=generator) * 0.1
parameters = [table, W1, gain, shift, W2]
for p in parameters:
    p.requires_grad = True

mean, spread = torch.zeros((1, 30)), torch.ones((1, 30))
for step in range(120):
    rows = torch.randint(0, X.shape[0], (24,), generator=generator)
    hidden = table[X[rows]].view(-1, 12) @ W1
    batch_mean, batch_spread = hidden.mean(0, keepdim=True), hidden.std(0, keepdim=True)
    logits = torch.tanh(gain * (hidden - batch_mean) / batch_spread + shift) @ W2
    with torch.no_grad():
        mean, spread = 0.9 * mean + 0.1 * batch_mean, 0.9 * spread + 0.1 * batch_spread
    loss = F.cross_entropy(logits, Y[rows])
    for p in parameters:
        p.grad = None
    loss.backward()
    for p in parameters:
        p.data += -0.2 * p.grad
    if step % 40 == 39:
        print(f"loss {loss.item():.4f}")

for _ in range(6):
    drawn = [0, 0, 0]
    while len(drawn) == 3 or drawn[-1]:
        hidden = table[torch.tensor([drawn[-3:]])].view(1, -1) @ W1
        chances = F.softmax(torch.tanh(gain * (hidden - mean) / spread + shift) @ W2, dim=1)
        drawn.append(torch.multinomial(chances, num_samples=1, generator=generator).item())
    print("".join(letters[i] for i in drawn[3:]))
