"""The names by which scripts, roles and policies refer to tools."""

READ, LIST, GLOB, GREP, HISTORY = "read_file", "list_directory", "glob", "grep_search", "git_history"
SYMBOL = "read_symbol"
EDIT, WRITE, MOVE, DELETE = "edit", "write_file", "move_file", "delete_file"
SHELL, OUTPUT = "run_shell_command", "structured_output"
ASK_USER, RESUME_READING = "ask_user", "resume_reading"
MCP = "mcp__"

READERS = (READ, LIST, GLOB, GREP, HISTORY, SYMBOL)
WRITERS = (EDIT, WRITE, MOVE, DELETE)

RESTRICTED_WITH = {MOVE: WRITE, DELETE: WRITE, HISTORY: READ, SYMBOL: READ}
"""A `deny` or `ask` rule for the value also covers the key, which Qwen Code lacks and its scripts omit."""

# Qwen Code 0.24.4 has these and we do not. They are valid in a list, and never given.
_ABSENT = """
agent artifact ask_user_question create_sub_session cron_create cron_delete cron_list display_image
enter_plan_mode enter_worktree exec exit_plan_mode exit_worktree get_goal image_gen list_agents loop_wakeup
lsp monitor notebook_edit omni_caption_audio omni_caption_image omni_clip_audio omni_clip_image
omni_clip_video omni_convert_image omni_downsample_audio omni_downsample_image omni_downscale_video
omni_extract_audio omni_extract_keyframes omni_ocr_image omni_recall_media_memory omni_transcribe_audio
omni_understand_video_segments propose_goal read_mcp_resource record_artifact record_source report_findings
request_shutdown save_memory send_message skill task_create task_list task_stop task_update team_create
team_delete team_plan_approval todo_write tool_call tool_search update_goal web_fetch web_search workflow
zoom_image
"""
_NAMES = (*READERS, *WRITERS, SHELL, OUTPUT, *_ABSENT.split())

SPELLINGS = {
    **{name: name for name in _NAMES},
    **{name.removeprefix("omni_").title().replace("_", ""): name for name in _NAMES},
    **dict.fromkeys(("Grep", "SearchFiles", "search_file_content"), GREP),
    **dict.fromkeys(("ListFiles", "ReadFolder"), LIST),
    **dict.fromkeys(("Task", "task"), "agent"),
    "FindFiles": GLOB,
    "Goal": "get_goal",
    "Shell": SHELL,
    "TodoList": "todo_write",
    "replace": EDIT,
}

CLAUDE_CODE_SPELLINGS = {
    "Read": READ,
    "LS": LIST,
    "MultiEdit": EDIT,
    "Write": WRITE,
    "Bash": SHELL,
    "LSP": "lsp",
    "NotebookRead": "notebook_edit",
    "TodoRead": "todo_write",
    "SlashCommand": "skill",
    **dict.fromkeys(("BashOutput", "TaskOutput"), "monitor"),
    **dict.fromkeys(("KillBash", "KillShell"), "task_stop"),
}
"""Understood in a role's file only: in a script, 'Bash' is an error, as it is in Qwen Code."""


def normalize_tool_name(name: str) -> str:
    """Return the standard name for any spelling of a built-in tool. Other names are unchanged."""
    return SPELLINGS.get(name, name)
