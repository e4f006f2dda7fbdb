"""The only options that a read may be given, for the programs that have many. Each list is from the program's manual.

An option is left out if it writes, starts a program, or reads a file that no path in the call names. One that is cut
short is in no list, so it is never taken for a read. Nor may one here be the start of another that is left out.
"""


def only(*lists: str) -> str:
    """As a term of a command pattern."""
    return "=" + "|".join(" ".join(lists).split())


DIGITS = "-0|-1|-2|-3|-4|-5|-6|-7|-8|-9|-."

# Before git's subcommand.
GIT_SWITCHES = frozenset(("-P", "--no-pager", "--no-optional-locks", "--literal-pathspecs", "--no-replace-objects"))
GIT_PLACES = ("-C", "--git-dir", "--work-tree")
GIT_SETTING = r"(?i)(?:color\.\w+|core\.quotepath|diff\.(?:noprefix|renames)|log\.date)=[\w-]*|core\.pager=(?:cat)?"

_COMMITS = f"""{DIGITS} -- -n --max-count --skip --since --after --since-as-filter --until --before --author --committer
--grep-reflog --grep --all-match --invert-grep -i --regexp-ignore-case --basic-regexp -E --extended-regexp -F
--fixed-strings -P --perl-regexp --remove-empty --merges --no-merges --min-parents --max-parents --no-min-parents
--no-max-parents --first-parent --exclude-first-parent-only --not --all --branches --tags --remotes --glob --exclude
--reflog --single-worktree --ignore-missing --bisect --cherry-mark --cherry-pick --left-only --right-only --cherry -g
--walk-reflogs --merge --boundary --simplify-by-decoration --show-pulls --full-history --dense --sparse
--simplify-merges --ancestry-path --date-order --author-date-order --topo-order --reverse --no-walk --do-walk --pretty
--format --abbrev-commit --no-abbrev-commit --oneline --encoding --expand-tabs --no-expand-tabs --notes --no-notes
--show-notes --show-signature --relative-date --date --parents --children --left-right --graph --show-linear-break
--follow --decorate --no-decorate --decorate-refs --decorate-refs-exclude --source --mailmap --no-mailmap --use-mailmap
--full-diff --log-size --abbrev --color"""
_CHANGES = """-p -u --patch -s --no-patch -m -c --cc --no-diff-merges -U --unified --raw --patch-with-raw -t -r -L -z
--indent-heuristic --no-indent-heuristic --minimal --patience --histogram --anchored --diff-algorithm --stat
--stat-width --stat-name-width --stat-graph-width --stat-count --compact-summary --numstat --shortstat --dirstat
--cumulative --dirstat-by-file --summary --patch-with-stat --name-only --name-status --submodule --color-moved
--no-color-moved --color-moved-ws --word-diff --word-diff-regex --color-words --no-renames --check --ws-error-highlight
--full-index --binary -B --break-rewrites -M --find-renames -C --find-copies --find-copies-harder -% -D
--irreversible-delete -l --diff-filter -S -G --find-object --pickaxe-all --pickaxe-regex --skip-to --rotate-to -R
--relative --no-relative -a --text --ignore-cr-at-eol --ignore-space-at-eol -b --ignore-space-change -w
--ignore-all-space --ignore-blank-lines -I --ignore-matching-lines --inter-hunk-context -W --function-context
--no-ext-diff --no-textconv --ignore-submodules --src-prefix --dst-prefix --no-prefix --default-prefix --line-prefix
--exit-code -q --cached --staged --merge-base --no-index --base --ours --theirs --root --no-commit-id --count --objects
--disk-usage --timestamp --no-commit-header --missing --include-untracked --only-untracked --creation-factor"""
GIT_LOG = only(_COMMITS, _CHANGES)
GIT_SHORTLOG = only(_COMMITS, "--numbered -s --summary -e --email --group -c -w")
_STATUS = """-- -s -b --branch --show-stash --porcelain --long -u -uno -uall -unormal --untracked-files --ignored -z
--ignore-submodules --column --no-column --ahead-behind --no-ahead-behind --renames --no-renames --find-renames"""
GIT_STATUS, GIT_VERBOSE_STATUS = only(_STATUS), only(_STATUS, "-v --verbose")
GIT_LS_FILES = only(
    """-- -c --cached -d --deleted -m --modified -o --others -i --ignored -s --stage --directory --no-empty-directory -u
    --unmerged -k --killed -z --deduplicate -x --exclude --exclude-standard --error-unmatch --with-tree -t -v -f
    --full-name --recurse-submodules --abbrev --debug --eol --sparse --format"""
)
GIT_BLAME = only(
    DIGITS,
    """-- -b --root --show-stats -L -l -t --reverse --first-parent -p --porcelain --line-porcelain --incremental --date
    -M -C --ignore-rev --color-lines --color-by-age -c -f --show-name -n --show-number -s -e --show-email -w --abbrev
    --since""",
)
GIT_REV_PARSE = only(
    """-- --revs-only --no-revs --default --verify -q --not --abbrev-ref --symbolic --symbolic-full-name --all
    --branches --tags --remotes --glob --exclude --path-format --git-dir --git-common-dir --git-path --show-toplevel
    --show-superproject-working-tree --absolute-git-dir --is-inside-git-dir --is-inside-work-tree --is-bare-repository
    --is-shallow-repository --show-cdup --show-prefix --show-object-format"""
)
GIT_GREP = only(
    DIGITS,
    """-- --cached --no-index --untracked --no-exclude-standard --exclude-standard --recurse-submodules -a --text -i
    --ignore-case -I --max-depth -r --recursive -w --word-regexp -v --invert-match -h -H --full-name -E
    --extended-regexp -G --basic-regexp -P --perl-regexp -F --fixed-strings -n --line-number --column -l
    --files-with-matches --name-only -L --files-without-match -z --null -o --only-matching -c --count --color --break
    --heading -p --show-function -C --context -A --after-context -B --before-context -W --function-context -m
    --max-count --threads -f -e --and --or --not --all-match -q""",
)

# In GNU's find and in BSD's, each of these takes one value, and each switch none.
_FIND_NAMES = """-maxdepth -mindepth -amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -ilname -iname -inum
-ipath -iwholename -links -lname -mmin -mtime -name -newer -newerat -newerct -newermt -path -perm -samefile -size -type
-uid -used -user -wholename -xtype"""
_FIND_SWITCHES = """-daystart -depth -mount -xdev -noleaf -ignore_readdir_race -empty -executable -readable -writable
-nogroup -nouser -true -false -print -print0 -prune -quit -not -a -and -o -or"""
FIND_VALUED = f"{_FIND_NAMES} -regex -iregex -regextype -printf"
FIND = only(FIND_VALUED, _FIND_SWITCHES, "-ls -follow -H -L -P -E -O1 -O2 -O3")
# It prints only names, and no link leads it out of its folders.
FIND_NAMES = only(_FIND_NAMES, _FIND_SWITCHES)

FD_VALUED = """-d --max-depth --min-depth --exact-depth -E --exclude -t --type -e --extension -S --size --changed-within
--changed-before --newer --older -o --owner --format -c --color -j --threads --max-results --and --search-path"""
FD = only(
    FD_VALUED,
    """-- -H --hidden -I --no-ignore --no-ignore-vcs --no-ignore-parent -u --unrestricted -s --case-sensitive -i
    --ignore-case -g --glob --regex -F --fixed-strings -a --absolute-path -l --list-details -L --follow -p --full-path
    -0 --print0 --prune -1 -q --show-errors --strip-cwd-prefix --one-file-system""",
)
GREP_VALUED = """-e -f -m -A -B -C -d -D --regexp --file --include --exclude --exclude-dir --exclude-from --max-count
--context --after-context --before-context --label --group-separator --binary-files --devices --directories"""
GREP = only(
    GREP_VALUED,
    DIGITS,
    """-- -E --extended-regexp -F --fixed-strings -G --basic-regexp -P --perl-regexp -i --ignore-case --no-ignore-case
    -v --invert-match -w --word-regexp -x --line-regexp -c --count --color --colour -L --files-without-match -l
    --files-with-matches -o --only-matching -q --silent -s --no-messages -b --byte-offset -H --with-filename -h
    --no-filename -n --line-number -T --initial-tab -Z --null --no-group-separator -a --text -I -r --recursive -R
    --dereference-recursive --line-buffered -U --binary -z --null-data -V""",
)
RG_VALUED = """-e --regexp -f --file -E --encoding --engine -m --max-count -j --threads -g --glob --iglob --ignore-file
-d --max-depth --max-filesize -t --type -T --type-not --type-add -A --after-context -B --before-context --color --colors
-C --context --context-separator --field-match-separator -M --max-columns --path-separator -r --replace --sort
--sortr"""
RG = only(
    RG_VALUED,
    """-- -z --search-zip -s --case-sensitive --crlf -F --fixed-strings -i --ignore-case -v --invert-match -x
    --line-regexp -U --multiline --multiline-dotall --no-unicode --null-data -P --pcre2 -S --smart-case -a --text -w
    --word-regexp --binary -L --follow --glob-case-insensitive -. --hidden --no-ignore --no-ignore-dot
    --no-ignore-global --no-ignore-parent --no-ignore-vcs --one-file-system -u --unrestricted -b --byte-offset --column
    --heading --no-heading --include-zero --line-buffered -n --line-number -N --no-line-number --max-columns-preview -0
    --null -o --only-matching --passthru -p --pretty -q --trim --vimgrep -H --with-filename -I --no-filename
    --sort-files -c --count --count-matches -l --files-with-matches --files-without-match --json --no-messages --stats
    --files --no-config --type-list""",
)
SORT = only(
    """-- -b --ignore-leading-blanks -d --dictionary-order -f --ignore-case -g --general-numeric-sort -i
    --ignore-nonprinting -M --month-sort -h --human-numeric-sort -n --numeric-sort -R --random-sort -r --reverse --sort
    -V --version-sort -c --check -C --debug -k --key -m --merge -s --stable -S --buffer-size -t --field-separator
    --parallel -u --unique -z --zero-terminated"""
)
UNIQ = only(
    """-c --count -d --repeated -D --all-repeated -f --skip-fields --group -i --ignore-case -s --skip-chars -u --unique
    -z --zero-terminated -w --check-chars"""
)
DU = only(
    DIGITS,
    """-- --null -a --all --apparent-size -B --block-size -b --bytes -c --total -D --dereference-args -d --max-depth -H
    -h --inodes -k -L --dereference -l --count-links -m -g -P --no-dereference -S --separate-dirs --si -s --summarize -t
    --threshold --time --time-style --exclude -x --one-file-system""",
)
NM = only(
    """-A -o --print-file-name -a --debug-syms -B -C --demangle -D --dynamic -f --format -g --extern-only -l
    --line-numbers -n -v --numeric-sort -p --no-sort -P -r --reverse-sort -S --print-size -s -t --radix -u
    --undefined-only -U --defined-only --size-sort"""
)
OBJDUMP = only(
    """-a -b --target -C --demangle -g --debugging -d --disassemble -D --disassemble-all -f --file-headers -F -h
    --section-headers --headers -i --info -j --section -l --line-numbers -m --architecture -M --disassembler-options -p
    --private-headers -r --reloc -R --dynamic-reloc -s --full-contents -S --source --no-show-raw-insn -W --dwarf
    --start-address --stop-address -t --syms -T --dynamic-syms -x --all-headers -w --wide -z"""
)

JOURNALCTL_VALUED = """-u --unit --user-unit -t --identifier -p --priority --facility -g --grep -o --output
--output-fields -S --since -U --until -c --cursor --after-cursor -F --field -D --directory --file --namespace -M"""
JOURNALCTL = only(
    JOURNALCTL_VALUED,
    DIGITS,
    """-- --system --user -m --merge -b --boot --case-sensitive -k --dmesg -n --lines -r --reverse --show-cursor --utc
    -x --catalog --no-hostname --no-full --full -l -a --all -f --follow --no-tail -q -e --pager-end -N --fields
    --list-boots --disk-usage --verify --header --list-catalog""",
)
DMESG = only(
    """-d --show-delta -e --reltime -f --facility -H --human -J --json -k --kernel -L --color -l --level -P --nopager -r
    --raw -T --ctime --since --until -t --notime --time-format -u --userspace -w --follow -W --follow-new -x --decode"""
)
SS = only(
    """-H -O --oneline -n --numeric -r --resolve -a --all -l --listening -o --options -e --extended -m --memory -p
    --processes -T --threads -i --info -s --summary -E --events -Z -4 --ipv4 -6 --ipv6 -0 --packet -t --tcp -u --udp -d
    -w --raw -x --unix -S --sctp -f --family -A --query"""
)
PS = only(
    DIGITS,
    """-A -a -d --deselect -e -N -C -G -g --Group --group -p --pid --ppid -q -s --sid -t --tty -U -u --User --user -c -f
    -F --format -j -l -M -O -o -P -y --cols --columns --cumulative --forest -H --headers --lines --rows --sort -w
    --width -L -m -T -x -r -h -v -Z""",
)
# The marks and digits are those of an address, as in `-iTCP:80`.
LSOF = only(
    DIGITS,
    """-- -: -@ -, -a -b -c -C -d -F -g -i -K -l -n -N -o -O -p -P -R -r -s -S -T -t -u -U -v -V -w -X -iUDP -itcp -iudp
    -sTCP:LISTEN -sTCP:ESTABLISHED""",
)

# `-w` opens a browser, except in `gh run list`.
_GH = """-- -a -A -b -B -c -d -e -f -H -i -j -k -l -m -o -O -p -r -s -S -t -u -v -y --app --assignee --author --base
--draft --head --label --search --state --template --comments --color --exclude --name-only --patch --fail-fast
--interval --required --watch --mention --milestone --type --all --branch --commit --created --event --status --user
--workflow --attempt --exit-status --job --log --log-failed --verbose --archived --fork --language --no-archived
--source --topic --visibility --exclude-drafts --exclude-pre-releases --order --ref --yaml --sort --filter --public
--secret --filename --files --raw --key --closed --format --owner --org --parents --compact --query --default"""
GH, GH_RUNS = only(_GH, DIGITS), only(_GH, DIGITS, "-w")
GH_SEARCH = only(
    _GH,
    """--extension --match --size --author-date --author-email --author-name --committer --committer-date --hash --merge
    --commenter --include-prs --interactions --involves --locked --mentions --no-assignee --no-label --no-milestone
    --project --reactions --updated --checks --merged --merged-at --review --review-requested --reviewed-by --followers
    --forks --good-first-issues --help-wanted-issues --include-forks --license --stars""",
)
GLAB = only(
    """-a -A -b -c -C -d -F -g -G -l -m -M -n -o -O -p -P -r -s -S -t -u --all --assignee --author --closed
    --created-after --created-before --draft --group --label --merged --milestone --not-draft --not-label --order
    --output --reviewer --search --sort --source-branch --target-branch --comments --system-logs --color --raw
    --confidential --issue-type --archived --include-subgroups --member --mine --starred --user --branch --name --ref
    --scope --sha --source --status --updated-after --updated-before --username --compact"""
)
