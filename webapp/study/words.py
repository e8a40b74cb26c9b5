"""Every word that a worker can see, apart from a task's own. `[text]` in the study file replaces any of them."""

WORDS = {
    "title": "Face study",
    "loading": "Loading…",
    "if_stuck": "If nothing happens, reload this page. If that does not help, open the link in a newer browser.",
    "no_script": "This study needs JavaScript. Please turn it on and reload the page.",
    "preview": "Preview: these answers stay out of the study's data",
    "consent_title": "Before you start",
    "agree": "I agree to take part",
    "decline": "I do not agree",
    "checking": "Checking your device…",
    "old_browser": "This browser is too old for the study. Please update it, or open the link in another one.",
    "window_title": "Your window is too small",
    "window_small": "This window is too small for the study. Make it larger, zoom out, or use a larger screen.",
    "playback_failed": "This browser could not play our test video. Please try another browser.",
    "try_again": "Try again",
    "leave": "Leave the study",
    "who_title": "Who is at this computer?",
    "who": "Someone has already begun this study here. Go on only if that was you.",
    "same_person": "That was me",
    "someone_new": "I am someone else",
    "own_link": "This link belongs to another participant. Please ask the researcher to open yours.",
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
    "load_failed": "A picture could not be loaded. Check your connection, and whether your Wi-Fi wants you to log in.",
    "saving": "Saving your answers. Please keep this page open.",
    "offline": "No connection. Your answers are kept on this device, and will be sent when it is back.",
    "storage": "The server cannot store answers right now. Yours are kept on this device, and we keep trying.",
    "refused": "One answer could not be accepted, so that trial will come again.",
    "complete_title": "Thank you!",
    "complete": "All your answers are saved.",
    "last_step": "One step is left: press “{button}”. Without it you may get no credit or payment.",
    "code": "Your completion code",
    "return_code": "Your code for returning this task",
    "return": "Finish",
    "submit": "Submit",
    "ended_title": "Thank you for your interest",
    "no_consent": "You chose not to take part, so nothing about you was stored.",
    "device": "This study cannot run on your device, so nothing about you was stored.",
    "stopped": "You have left the study before its end. The answers that you gave so far are kept.",
    "come_back": "Go back to the study",
    "full": "All places in this study are taken at the moment. We are sorry to have taken your time.",
    "paused": "This study is not taking new participants at the moment.",
    "repeat": "You have already taken part in this study or a related one, so you cannot do it again.",
    "give_back": "Please return this task on the site that sent you here. You can close this page.",
    "close_page": "You can close this page.",
    "front_page": "To take part, use the link that you were given.",
    "error_title": "Something is wrong",
    "bad_link": "This link is incomplete, has expired or is not for this study. "
    "Please open the study again from where you found it.",
    "error": "The study cannot go on. Please reload the page, and tell the researcher if this message stays.",
    "give_back_if_stuck": "If you cannot go on, please return this task on the site that sent you here.",
}

CONSENT = """\
This is a research study of how people see faces. You will look at faces and make judgements about them.

- Taking part is voluntary. You can stop at any time by closing this page.
- We store your answers, their timing, the size of your browser window and how you operated the page.
- We store the id that the recruiting site gives you, so that you can be paid. We do not store your IP address.
- Answers may be published without that id.
"""
