"""The engines that give a program its numbers: finite, symbolic and grid."""
