"""Picks the configured library, and imports only that one."""

from nodgate.extras import install_command
from nodgate_adapters.lean_imports import lean_imports
from nodgate_adapters.telegram.binding import Binding
from nodgate_adapters.telegram.settings import TelegramSettings
from nodgate_adapters.telegram.transport import Transport
from nodgate_channel.adapter import CannotConnect


def bind(settings: TelegramSettings) -> Binding:
    if settings.token is None:
        raise CannotConnect("There is no Telegram token. Get one from @BotFather, and set TELEGRAM_BOT_TOKEN.")
    transport = Transport(settings.api_base, settings.token.get_secret_value())
    if settings.library == "aiogram":
        return _bind_aiogram(transport)
    with lean_imports():
        from nodgate_adapters.telegram.ptb_binding import PtbBinding

    return PtbBinding.over(transport)


def _bind_aiogram(transport: Transport) -> Binding:
    try:
        from nodgate_adapters.telegram.aiogram_binding import AiogramBinding
    except ImportError as error:
        raise CannotConnect(
            f"telegram.library is aiogram, which is not installed. Run: {install_command('aiogram')}"
        ) from error
    return AiogramBinding.over(transport)
