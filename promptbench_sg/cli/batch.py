"""`pbsg batch`."""

from argparse import Namespace

from promptbench_sg.api.trust import vet_batch_jobs
from promptbench_sg.cli.common import print_json
from promptbench_sg.core.files import user_path
from promptbench_sg.execution.batch import jobs
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.table import Table
from promptbench_sg.store.cache import Cache


def batch(args: Namespace) -> None:
    with Cache(user_path(args.cache) if args.cache else None) as cache:
        chosen = jobs.select(cache, args.jobs, args.all or args.action == "list")
        if args.action != "forget":
            vet_batch_jobs(jobs.models_on_record(chosen.values()), cache.folder, bool(args.trust))
        if args.action == "list":
            rows = jobs.list_jobs(cache)
            if args.json:
                print_json(rows)
            elif rows:
                print_table(Table.of_texts(list(rows[0]), ([*map(str, x.values())] for x in rows)))
            else:
                print("No batch jobs are open.")
            return
        for name, submission in chosen.items():
            if args.action == "cancel":
                jobs.cancel(cache, submission)
                print(f"Cancelled {name}. The next run collects the rows that were finished.")
            else:
                submission.forget(cache)
                print(f"Forgot {name}. The next run buys its rows again.")
