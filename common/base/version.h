/* The release. The Makefile reads it from here for the package and the man page. */
#ifndef DV_COMMON_BASE_VERSION_H
#define DV_COMMON_BASE_VERSION_H

#define DV_VERSION "0.1.0"

#endif
