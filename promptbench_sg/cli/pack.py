"""`pbsg pack`."""

from argparse import Namespace

from promptbench_sg.cli.common import tell
from promptbench_sg.core.files import user_path
from promptbench_sg.core.text import counted, listed
from promptbench_sg.packs.archive import is_our_pack
from promptbench_sg.packs.writing import own_files, write_pack
from promptbench_sg.runs.run import load_run
from promptbench_sg.store.outputs import check_output


def pack(args: Namespace) -> None:
    run = load_run(args.run)
    check_output(args.output, is_our_pack, args.force)
    count = write_pack(run, args.output, args.cache and user_path(args.cache), args.with_data)
    print(f"Wrote {args.output}, with {counted(count, 'response')}.")
    print(f"Repeat it with: pbsg run {args.output} --offline")
    files = [user_path(name).name for name in own_files(run.manifest.options)]
    if files and not args.with_data:
        tell("warning", [f"It needs {listed(files)} beside it. --with-data puts your data in."])
