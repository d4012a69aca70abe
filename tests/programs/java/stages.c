// SPDX-License-Identifier: BSD-2-Clause
/* The native method of Stages.java. */
#include <jni.h>

JNIEXPORT void JNICALL Java_Stages_callBack(JNIEnv *env, jclass stages, jobject body)
{
	jclass runnable = (*env)->GetObjectClass(env, body);

	(*env)->CallVoidMethod(env, body, (*env)->GetMethodID(env, runnable, "run", "()V"));
}
