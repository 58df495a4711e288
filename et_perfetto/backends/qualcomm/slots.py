"""The field slots and the chips of qc_compiler_spec.fbs, named as they are there. Later fields are not read."""

from enum import IntEnum


class QnnExecuTorchOptions(IntEnum):
    SOC_INFO = 0
    BACKEND_OPTIONS = 1
    TARGET_OPTIONS = 13


class QnnExecuTorchTargetOptions(IntEnum):
    TARGETS = 0


class QnnExecuTorchTarget(IntEnum):
    SOC_INFO = 0


class SocInfo(IntEnum):
    SOC_MODEL = 0
    HTP_INFO = 1


class HtpInfo(IntEnum):
    HTP_ARCH = 0
    VTCM_SIZE_IN_MB = 1


class QnnExecuTorchBackendOptions(IntEnum):
    HTP_OPTIONS = 1


class QnnExecuTorchHtpBackendOptions(IntEnum):
    MAX_SF_BUF_SIZE = 0


class QcomChipset(IntEnum):
    UNKNOWN_SM = 0
    SM8350 = 30
    SM8450 = 36
    SA8295 = 39
    SM8475 = 42
    SM8550 = 43
    SXR1230P = 45
    SSG2115P = 46
    SA8255 = 52
    SXR2230P = 53
    SM8650 = 57
    SSG2125P = 58
    SC8380XP = 60
    SA8540 = 62
    SM8635 = 68
    SM8750 = 69
    SM7675 = 70
    SA8797 = 72
    SXR2330P = 75
    QCS9100 = 77
    SM8850 = 87
    SC8480XP = 88
    QCM6490 = 93
    SAR2230P = 95
    SW6100 = 96
    SM8845 = 97
