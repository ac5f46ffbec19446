"""Trains an LSTM in PyTorch on one thread. Runs in the peers' environment, and prints the processor time."""

import json
import sys
import time

import torch

torch.set_num_threads(1)
count, steps, features, outputs, units, epochs, batch, repeats = json.loads(sys.argv[1])
inputs, targets = torch.randn(count, steps, features), torch.randn(count, outputs)


def seconds(epochs: int) -> float:
    start = time.process_time()
    lstm, head = torch.nn.LSTM(features, units, batch_first=True), torch.nn.Linear(units, outputs)
    optimiser = torch.optim.Adam([*lstm.parameters(), *head.parameters()], lr=0.005, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(count).split(batch):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(head(lstm(inputs[rows])[0][:, -1]), targets[rows]).backward()
            optimiser.step()
    return time.process_time() - start


seconds(1)
print(min(seconds(epochs) for _ in range(repeats)))
