"""Your own PyTorch loop, at the rate that Downslope finds, with a report at the end.

900 steps; accuracy above 95%: True
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

import downslope as ds

torch.manual_seed(0)
pixels, digits = load_digits(return_X_y=True)
X, y = torch.tensor(pixels, dtype=torch.float32), torch.tensor(digits)
model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
loss_fn = nn.CrossEntropyLoss()

found = ds.find_lr(ds.TorchModel(model, loss_fn, (X, y)), optimizer="adam", batch_size=64)
optimizer = torch.optim.Adam(model.parameters(), lr=found.lr)

with ds.watch(model, optimizer, loss_fn, (X, y)) as watcher:
    for rows in torch.randint(len(X), (900, 64)):
        optimizer.zero_grad()
        loss = loss_fn(model(X[rows]), y[rows])
        loss.backward()
        optimizer.step()
        watcher.record(loss)

watcher.run.report("report.html")
accuracy = (model(X).argmax(dim=1) == y).float().mean().item()
print(f"{watcher.run.steps} steps; accuracy above 95%: {accuracy > 0.95}")
