"""A convolutional classifier with dropout, trained on scikit-learn's digits."""

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from sklearn.datasets import load_digits
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, TensorDataset, random_split


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 6, 3, padding=1, bias=False), nn.BatchNorm2d(6), nn.ReLU(inplace=True)
        )
        self.conv = nn.Conv2d(6, 8, kernel_size=3)
        self.dropout = nn.Dropout(0.25)
        self.out = nn.Linear(8 * 3 * 3, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv(self.features(x))), 2)
        return F.log_softmax(self.out(self.dropout(torch.flatten(x, 1))), dim=1)


torch.manual_seed(1)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
digits = load_digits()
images = torch.from_numpy(digits.images[:500]).float().div(16).unsqueeze(1)
train, test = random_split(TensorDataset(images, torch.LongTensor(digits.target[:500])), [0.8, 0.2])
train_loader = DataLoader(train, batch_size=32, shuffle=True, pin_memory=False)
test_loader = DataLoader(test, batch_size=64)

model = Net().to(device)
print(model, sum(p.numel() for p in model.parameters() if p.requires_grad))
optimizer = optim.Adadelta(model.parameters())
scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
for _ in range(3):
    model.train()
    for data, target in train_loader:
        data, target = data.to(device), target.to(device)
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        optimizer.step()
    scheduler.step()

    model.eval()
    total = correct = 0
    with torch.no_grad():
        for data, target in test_loader:
            output = model(data)
            total += F.nll_loss(output, target, reduction="sum").item()
            _, guess = torch.max(output.data, 1, keepdim=True)
            correct += guess.eq(target.view_as(guess)).sum().item()
    print(f"loss {total / len(test_loader.dataset):.4f}, {correct} of {len(test)} right")
