"""Files that the computer may later execute or trust without being asked to."""

from functools import cache

from nessie.executor.workspace import names
from nessie.executor.workspace.patterns import Patterns

_FLAGS = {
    "Git runs or obeys this when you commit, check out or merge.": """
        .husky .githooks .git-hooks .hooks .lefthook .pre-commit-config.{yaml,yml} .pre-commit-hooks.yaml
        {,.}lefthook{,-local}.{yml,yaml,toml,json} .overcommit.yml .huskyrc* .lintstagedrc*
        lint-staged.config.* {,.}simple-git-hooks.* .gitattributes .gitmodules .gitconfig .lfsconfig
        *.git/ .hg""",
    "An editor may run commands from this when it opens the folder.": """
        .vscode .idea .zed .fleet .run .helix .devcontainer .devcontainer.json *.code-workspace
        *.sublime-project .exrc .vimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el""",
    "Coding agents take instructions, tools or permissions from this.": """
        .claude .codex .cursor .gemini .windsurf .continue .roo .kiro .agents .opencode .mcp.json
        opencode.json{,c} .cursorrules .windsurfrules .clinerules .aider.conf.yml agents{,.override}.md
        claude{,.local}.md gemini.md
        **/.github/{copilot-instructions.md,instructions,prompts,agents,hooks}""",
    "A shell runs this when it starts or enters the folder.": """
        .envrc .direnv .autoenv* {,.}mise{,.*}.toml .mise .profile .bashrc
        .bash_{profile,login,logout,aliases} .zshrc .zshenv .zprofile .zlogin .zlogout .cshrc .tcshrc
        .kshrc config.fish *profile.ps1 **/bin/activate{,.*}""",
    "Continuous integration runs this, often with secrets.": """
        **/.github/{workflows,actions} **/{.gitea,.forgejo}/workflows .gitlab-ci.yml .gitlab .circleci
        .buildkite .travis.yml .drone.yml .woodpecker{,.yml,.yaml} .ci jenkinsfile
        azure-pipelines.{yml,yaml} bitbucket-pipelines.yml {,.}appveyor.yml cloudbuild.{yml,yaml}""",
    "Python runs this when it starts.": "*.pth sitecustomize.py usercustomize.py .pdbrc",
    "A package manager or debugger runs or obeys this.": """
        **/.cargo/config{,.toml} .yarnrc{,.yml} **/.yarn/{plugins,releases} .pnpmfile.cjs .gdbinit
        .lldbinit""",
}


@cache
def _compiled() -> tuple[Patterns, dict[str, Patterns]]:
    each = {reason: Patterns(patterns.split(), braces=True) for reason, patterns in _FLAGS.items()}
    return Patterns(" ".join(_FLAGS.values()).split(), braces=True), each


def flag(path: str, folder: bool) -> str | None:
    """Why a person should look twice at this path, in any spelling."""
    path = names.fold(path)
    every, each = _compiled()
    for entry in (*((parent, True) for parent in names.parents(path)), (path, folder)):
        if every.verdict(*entry):
            return next(reason for reason, patterns in each.items() if patterns.verdict(*entry))
    return None
