"""A discriminator's accuracy, in a form that can be read against chance."""

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def balanced_accuracy(correct: Tensor, domains: Tensor, count: int) -> Tensor:
    """The mean recall, in percent, over the domains present. Guessing scores 100 over their number.

    ``correct`` (..., N) is the share of right answers for each sample, and ``domains`` (N,) its label.
    """
    member = F.one_hot(domains, count).T
    sizes = member.sum(dim=1)
    recalls = (correct.float()[..., None, :] * member).sum(dim=-1) / sizes.clamp(min=1)
    return 100 * recalls.sum(dim=-1) / sizes.count_nonzero()
