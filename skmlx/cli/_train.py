"""skmlx train"""

from argparse import Namespace
from dataclasses import asdict

from rich.filesize import decimal

import skmlx
from skmlx.cli._output import check_output, console, say, show_frame, show_label_report
from skmlx.cli._reading import read_data


def run(args: Namespace) -> None:
    check_output(args.out, args.overwrite, args.file)
    data = read_data(args.file, args)
    model = skmlx.AutoClassifier(
        scoring=args.metric, effort=args.effort, random_state=args.seed, n_jobs=args.jobs
    )
    with console(stderr=True).status("Trying models", refresh_per_second=4):
        model.fit(data.X, data.labels)
    skmlx.save(model, args.out, metadata={"layout": data.layout and asdict(data.layout)})
    # Scorers negate a loss.
    say(f"Cross-validated {args.metric}: {abs(model.best_score_):.3f}", "bold")
    show_frame("What was tried", model.leaderboard_.assign(score=lambda t: t["score"].abs()))
    show_label_report(model.label_report_, args.top)
    say(f"Saved {args.out} ({decimal(args.out.stat().st_size)})")
