"""Every word that a worker can see, apart from a task's own. `[text]` in the study file replaces any of them."""

WORDS = {
    "title": "Face study",
    "loading": "Loading…",
    "no_script": "This study needs JavaScript. Please turn it on and reload the page.",
    "preview": "Preview: these answers stay out of the study's data",
    "consent_title": "Before you start",
    "agree": "I agree to take part",
    "decline": "I do not agree",
    "checking": "Checking your device…",
    "window_small": "This window is too small for the study. Make it larger, zoom out, or use a larger screen.",
    "playback_failed": "This browser could not play our test video. Please try another browser.",
    "try_again": "Try again",
    "leave": "Leave the study",
    "instructions_title": "Instructions",
    "accept_first": "This is a preview. Accept the task to begin.",
    "start": "Start",
    "close": "Close",
    "practice": "Practice",
    "practice_over": "That was the practice. The real task starts now.",
    "progress": "{number} of {total}",
    "round": "Round {number}",
    "progress_label": "Progress",
    "next": "Next",
    "play": "▶ Play",
    "watch_first": "Watch to the end first",
    "media_failed": "This did not play properly.",
    "saving": "Saving your answers. Please keep this page open.",
    "offline": "No connection. Your answers are kept on this device, and will be sent when it is back.",
    "storage": "The server cannot store answers right now. Yours are kept on this device, and we keep trying.",
    "refused": "One answer could not be accepted, so that trial will come again.",
    "complete_title": "Thank you!",
    "complete": "All your answers are saved.",
    "code": "Your completion code",
    "return_code": "Your code for returning this task",
    "return": "Finish",
    "submit": "Submit",
    "ended_title": "Thank you for your interest",
    "no_consent": "You chose not to take part, so nothing about you was stored.",
    "device": "This study cannot run on your device, so nothing about you was stored.",
    "full": "All places in this study are taken at the moment. We are sorry to have taken your time.",
    "paused": "This study is not taking new participants at the moment.",
    "repeat": "You have already taken part in this study or a related one, so you cannot do it again.",
    "give_back": "Please return this task on the site that sent you here. You can close this page.",
    "error_title": "Something is wrong",
    "bad_link": "This link is incomplete or has expired. Please open the study again from where you found it.",
    "error": "The study cannot go on. Please reload the page, and tell the researcher if this message stays.",
}

CONSENT = """\
This is a research study of how people see faces. You will look at faces and make judgements about them.

- Taking part is voluntary. You can stop at any time by closing this page.
- We store your answers, their timing, the size of your browser window and how you operated the page.
- We store the id that the recruiting site gives you, so that you can be paid. We do not store your IP address.
- Answers may be published without that id.
"""
